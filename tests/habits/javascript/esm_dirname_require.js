import { createRequire } from "module";
import { fileURLToPath } from "url";
import * as path from "path";

const require = createRequire(import.meta.url);
const __filename = fileURLToPath(import.meta.url);
const __dirname = path.dirname(__filename);

export function greet(name) {
  return require("util").format("Hello, %s", name);
}
console.log(path.basename(__filename), __dirname === import.meta.dirname);
if (import.meta.url === `file://${process.argv[1]}`) console.log(greet("main"));
