const util = require("util");
class Point { #id = 1; constructor(x, y) { this.x = x; this.y = y; } }
class Money { constructor(c) { this.c = c; } [util.inspect.custom]() { return `$${this.c / 100}`; } }
console.log(new Point(1, 2), Point, [new Money(250)], function named() {}, () => {}, async function* gen() {});
console.log(Promise.resolve(4), new Promise(() => {}), Symbol("s"), -0, 10n, [, 1, , ,], new Array(5));
console.log(new Map([["a", 1]]).keys(), new Map([["a", 1]]).entries(), new Set([1]).values(), new WeakMap(), [1][Symbol.iterator]());
console.log(new Uint8Array(3), new Float64Array([1.5]), new ArrayBuffer(2), Buffer.from("hi"), /x/gi, new Date(0), Object(1));
console.log(Object.create(null), { get a() { return 1; }, [Symbol("k")]: 1, "a-b": undefined }, new Proxy({ p: 1 }, {}));
console.log(Array.from({ length: 120 }, (_, i) => i * 3));
console.log("2024-05".match(/(?<y>\d+)-(\d+)/));
console.log("%s is %d, %o and %j %c%%", "x", 4.5, [1], { a: 1 }, "color: red", "extra");
console.dir({ a: { b: { c: { d: 1 } } } }, { depth: null });
console.log(util.inspect({ b: 1, a: "two" }, { sorted: true, compact: false }), (function () { return arguments; })(1));
console.group("Group");
console.log("line 1\nline 2");
console.count();
console.groupEnd();
