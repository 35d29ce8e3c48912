const vm = require("vm");
const rules = { total: "price * qty", bulk: "qty >= 10 && total > 50", broken: "price +* 2", unknown: "tax * 2" };
const scope = { price: 6.5, qty: 12 };
for (const [name, rule] of Object.entries(rules)) {
  try {
    scope[name] = new Function(...Object.keys(scope), `return ${rule}`)(...Object.values(scope));
  } catch (e) {
    console.log(`${name}: ${e.name}: ${e.message}`);
  }
}
console.log(scope, eval("2 ** 10"));
const context = vm.createContext({ count: 1 });
console.log(vm.runInContext("count += 41; label = 'n' + count", context), context);
