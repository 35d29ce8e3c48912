const readline = require("readline");
const { Readable } = require("stream");

const rl = readline.createInterface({ input: Readable.from(["3\r\n1 2", " 3\nlast"]) });
const lines = [];
rl.on("line", (line) => lines.push(line.trim())).on("close", () => {
  console.log(lines, lines[1].split(" ").map(Number).reduce((a, b) => a + b));
  let input = "";
  process.stdin.setEncoding("utf8");
  process.stdin.on("data", (chunk) => (input += chunk));
  process.stdin.on("end", () => console.log("stdin:", JSON.stringify(input), require("fs").readFileSync(0, "utf8").length));
});
