const { setTimeout: sleep } = require("timers/promises");
function debounce(fn, wait) {
  let t;
  return (...args) => {
    clearTimeout(t);
    t = setTimeout(fn, wait, ...args);
  };
}
(async () => {
  const search = debounce((q) => console.log("search:", q), 100);
  for (const q of ["c", "cl", "clo"]) {
    search(q);
    await sleep(5);
  }
  await sleep(150);
  let n = 3;
  const id = setInterval(() => {
    console.log("tick", n);
    if (--n === 0) clearInterval(id);
  }, 10);
  setInterval(() => console.log("never"), 60000).unref();
  await sleep(500, null, { signal: AbortSignal.timeout(150) }).catch((e) => console.log(e.name, e.code, e.cause.name));
})();
