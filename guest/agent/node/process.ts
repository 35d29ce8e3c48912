// A cell may declare a `process` of its own, so the kernel keeps the real one. Under Node 18,
// importing node:process would open standard input and leave it non-blocking.
export const process = globalThis.process;
