const { performance } = require("perf_hooks");
const os = require("os");

performance.mark("start");
const sieve = new Uint8Array(200001).fill(1);
for (let i = 2; i * i < sieve.length; i++) if (sieve[i]) for (let j = i * i; j < sieve.length; j += i) sieve[j] = 0;
performance.mark("end");
const { name, duration } = performance.measure("sieve", "start", "end");
console.log(name, duration >= 0, sieve.reduce((a, b) => a + b) - 2);
console.log(typeof process.memoryUsage().heapUsed, os.cpus().length > 0, JSON.stringify(os.EOL), process.platform, process.hrtime().length);
