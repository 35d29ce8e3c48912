const assert = require("node:assert/strict");

const tests = {
  numbers: () => assert.equal(1 + 1, 3),
  strings: () => assert.equal("hello world", "hello there"),
  objects: () => assert.deepEqual({ a: 1, list: [1, 2] }, { a: 1, list: [1, 3] }),
  falsy: () => assert.ok([].length > 0),
  custom: () => assert(false, "must hold"),
  different: () => assert.notEqual(1, 1),
  noThrow: () => assert.throws(() => {}, TypeError),
  match: () => assert.match("abc", /\d/),
  throws: () => assert.throws(() => null.x, { name: "TypeError", message: /null/ }),
  sets: () => assert.deepEqual(new Map([[1, new Set([2])]]), new Map([[1, new Set([2])]])),
  rejects: () => assert.rejects(Promise.reject(new RangeError("x")), RangeError),
};
(async () => {
  for (const [name, test] of Object.entries(tests)) {
    try {
      await test();
      console.log(`PASS ${name}`);
    } catch (e) {
      console.log(`FAIL ${name} [${e.code}]: ${e.message}`);
    }
  }
})();
