function* naturals() {
  for (let n = 1; ; n++) yield n;
}
console.log(naturals().filter((n) => n % 3 === 0).map((n) => n * n).drop(1).take(4).toArray());
console.log(new Map([["a", 2], ["b", 5]]).values().reduce((a, b) => a + b));
console.log(await Array.fromAsync((async function* () { yield 1; yield 2; })(), (n) => n * 2));
const { promise, resolve } = Promise.withResolvers();
setImmediate(resolve, "done");
console.log(await promise, await Promise.try(() => 5), RegExp.escape("a.b*c"));
console.log(Map.groupBy([1, 2, 3, 4], (n) => n % 2), [3, 1, 2].with(0, 9).findLast((n) => n > 1));
await Promise.any([Promise.reject(new Error("a")), Promise.reject(new Error("b"))]).catch((e) => console.log(e.name, e.message, e.errors.length));
