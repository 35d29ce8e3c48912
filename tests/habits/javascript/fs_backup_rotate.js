const fs = require("fs");
const path = require("path");

fs.mkdirSync("site/assets/img", { recursive: true });
for (const f of ["index.html", "assets/app.js", "assets/img/logo.svg"]) fs.writeFileSync(path.join("site", f), f);
fs.cpSync("site", "backup", { recursive: true });
fs.renameSync("backup/index.html", "backup/home.html");
fs.appendFileSync("backup/home.html", "!");
console.log(fs.readdirSync("backup", { recursive: true }).sort());
console.log(fs.readdirSync("site", { withFileTypes: true }).map((e) => [e.name, e.isDirectory()]));
console.log(fs.globSync("site/**/*.{js,svg}").sort());
const st = fs.statSync("backup/home.html");
console.log(st.size, st.isFile(), st.mtime instanceof Date);
for (const op of [() => fs.mkdirSync("site"), () => fs.rmdirSync("site"), () => fs.readFileSync("site"), () => fs.unlinkSync("x"), () => fs.renameSync("x", "y"), () => fs.readdirSync("nope"), () => fs.writeFileSync("a", {})]) {
  try {
    op();
  } catch (e) {
    console.log(e.code, e.message);
  }
}
fs.rmSync("backup", { recursive: true, force: true });
console.log(fs.existsSync("backup"), path.parse("/a/b.tar.gz"), path.relative("/a/b", "/a/c/d"));
