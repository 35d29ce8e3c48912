const fs = require("fs");
fs.writeFileSync("a.txt", "x");
console.log("start");
setTimeout(() => {
  console.log("timeout 1");
  Promise.resolve().then(() => console.log("promise in timeout"));
  process.nextTick(() => console.log("tick in timeout"));
});
setTimeout(() => console.log("timeout 2"));
setTimeout(() => {
  fs.readFile("a.txt", () => {
    setTimeout(() => console.log("timeout in io"), 0);
    setImmediate(() => console.log("immediate in io"));
  });
}, 20);
(async () => {
  console.log("async start");
  await null;
  console.log("after await");
  process.nextTick(() => console.log("tick from microtask"));
  await null;
  console.log("after second await");
})();
process.nextTick(() => console.log("tick"));
process.on("exit", (code) => console.log("exit", code));
console.log("end");
