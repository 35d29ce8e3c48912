function fnv1a(text) {
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash;
}
for (const word of ["", "a", "foobar"]) {
  const signed = BigInt.asIntN(64, fnv1a(word));
  console.log(fnv1a(word).toString(16), signed, signed < -1000, signed < Number.MIN_SAFE_INTEGER);
}
console.log(Math.hypot(653 / 7, 648), ["1/32/2024", "2024-00-10", "12/31/2024"].map((d) => !isNaN(new Date(d))));
