const util = require("util");
function legacy(x, cb) {
  setTimeout(() => (x < 0 ? cb(new Error("negative")) : cb(null, Math.sqrt(x))), 1);
}
function Animal(name) { this.name = name; }
function Dog(name) { Animal.call(this, name); }
util.inherits(Dog, Animal);

(async () => {
  const sqrt = util.promisify(legacy);
  console.log(await sqrt(16), await sqrt(-1).catch((e) => e.message), await util.promisify(setTimeout)(1, "slept"));
  console.log(new Dog("Rex"), util.isDeepStrictEqual([{ a: 1 }], [{ a: 1 }]), util.types.isDate(new Date()));
  console.log(util.format("%i%% of %s", 42.9, { a: 1 }), util.styleText("red", "plain when piped"), util.stripVTControlCharacters("\x1b[1mbold\x1b[0m"));
  util.callbackify(sqrt)(9, (err, v) => console.log(err, v));
})();
