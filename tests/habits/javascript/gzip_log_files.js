const fs = require("fs");
const zlib = require("zlib");
const { pipeline } = require("stream/promises");
const readline = require("readline");

async function main() {
  const lines = Array.from({ length: 2000 }, (_, i) => `${i} ${i % 7 ? "INFO" : "ERROR"} request handled`);
  fs.writeFileSync("app.log", lines.join("\n") + "\n");
  await pipeline(fs.createReadStream("app.log"), zlib.createGzip(), fs.createWriteStream("app.log.gz"));
  console.log("smaller:", fs.statSync("app.log.gz").size < fs.statSync("app.log").size / 4);

  const counts = {};
  const rl = readline.createInterface({ input: fs.createReadStream("app.log.gz").pipe(zlib.createGunzip()), crlfDelay: Infinity });
  for await (const line of rl) counts[line.split(" ")[1]] = (counts[line.split(" ")[1]] || 0) + 1;
  console.log(counts);
  console.log(zlib.inflateSync(zlib.deflateSync("héllo")).toString());
  zlib.gunzip(Buffer.from("not gzip"), (err) => console.log(err.code, err.message));
}
main();
