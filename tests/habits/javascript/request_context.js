const { AsyncLocalStorage } = require("node:async_hooks");
const { setTimeout: sleep } = require("node:timers/promises");

const context = new AsyncLocalStorage();
const log = (message) => console.log(`[${context.getStore()?.id ?? "-"}] ${message}`);

async function handle(delay) {
  log("start");
  await sleep(delay);
  process.nextTick(log, "audit");
  log("finish");
}
Promise.all([60, 10].map((delay, id) => context.run({ id }, handle, delay))).then(() => log("all done"));
