const { Readable, Transform, Writable, pipeline, PassThrough } = require("stream");

class Parse extends Transform {
  constructor() {
    super({ readableObjectMode: true });
    this.rest = "";
  }
  _transform(chunk, _enc, cb) {
    const lines = (this.rest + chunk).split("\n");
    this.rest = lines.pop();
    for (const line of lines) {
      if (!this.header) this.header = line.split(",");
      else this.push(Object.fromEntries(line.split(",").map((v, i) => [this.header[i], v])));
    }
    cb();
  }
}
const rows = [];
pipeline(
  Readable.from(["name,qty\nbo", "lt,4\nnut,", "9\n"]),
  new Parse(),
  new Writable({ objectMode: true, write(row, _e, cb) { rows.push(row); setImmediate(cb); } }),
  async (err) => {
    console.log(err, rows);
    console.log(await Readable.from([1, 2, 3, 4]).filter((n) => n % 2).map(async (n) => n * 10).toArray());
    Readable.from(["piped ", "out\n"]).pipe(new PassThrough()).pipe(process.stdout);
  }
);
