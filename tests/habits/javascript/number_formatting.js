console.log(0.1 + 0.2, (1.005).toFixed(2), (2.5).toFixed(0), (1234.5678).toPrecision(6), 1e21, 1e-7, (255).toString(2), (0.5).toString(2));
console.log(parseFloat("3.14abc"), parseInt("0x1f"), Number(""), Number("1_0"), Math.round(-2.5), 2 ** 53 + 1, (25).toString(36));
console.log(Math.hypot(3, 4), Math.cbrt(27), Math.sin(Math.PI / 6), Math.log10(1000), Math.exp(1), Math.pow(1.07, 30), Math.atan2(1, 2));
console.log((123456.789).toLocaleString(), (0.000001234).toLocaleString(), (1e21).toLocaleString(), (-0).toLocaleString(), NaN.toLocaleString(), (2.345).toLocaleString("en", { maximumFractionDigits: 2 }));
console.log(BigInt.asUintN(64, -1n), 2n ** 100n / 3n, (123456789012345678901234567890n).toString(16));
