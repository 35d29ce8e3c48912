const fs = require("fs");
const path = require("path");
const dir = fs.mkdtempSync(path.join(require("os").tmpdir(), "plugins-"));
fs.writeFileSync(path.join(dir, "config.json"), '{"factor": 3}');
fs.writeFileSync(path.join(dir, "scale.js"), 'const { factor } = require("./config"); exports.scale = (n) => n * factor;');
fs.writeFileSync(path.join(dir, "count.mjs"), 'import { scale } from "./scale.js"; export let count = 0; export default () => scale(++count);');

console.log(require(path.join(dir, "scale")).scale(2));
import(path.join(dir, "count.mjs")).then((m) => {
  console.log(m.default(), m.count, m);
  try {
    require("left-pad-that-is-not-installed");
  } catch (e) {
    console.log(e.code, e.message.split("\n")[0]);
  }
  fs.rmSync(dir, { recursive: true });
});
