process.on("unhandledRejection", (reason) => console.log("unhandled:", reason.message));
process.on("uncaughtException", (err) => console.log("uncaught:", err.message));
process.once("beforeExit", () => setTimeout(() => console.log("flushed"), 1));
process.on("exit", () => console.log("bye"));

Promise.reject(new Error("nobody listens"));
const late = Promise.reject(new Error("handled in time"));
queueMicrotask(() => late.catch((e) => console.log(e.message)));
setTimeout(() => {
  throw new Error("in a timer");
}, 5);
setTimeout(() => console.log("still running"), 30);
