// What the build runs to learn which of the interpreter's paths are hot (tools/pgo).
//
// It should look like the code that people send, in about the same proportions, and do the same on
// every run. It shares no code with the benchmarks.
let seed = 1;
const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const range = (length) => Array.from({ length }, (_, index) => index);
const words = range(900).map((n) =>
  range(2 + (n % 8))
    .map(() => (n % 50 ? "etaoinshrdlu" : "éßñ→aoéßñ→ao")[below(12)])
    .join(""),
);

class Tree {
  left = null;
  right = null;

  constructor(key) {
    this.key = key;
  }

  insert(key) {
    const side = key < this.key ? "left" : "right";
    if (this[side] === null) this[side] = new Tree(key);
    else this[side].insert(key);
  }

  *[Symbol.iterator]() {
    if (this.left) yield* this.left;
    yield this.key;
    if (this.right) yield* this.right;
  }
}

class Vector {
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }

  plus(other) {
    return new Vector(this.x + other.x, this.y + other.y);
  }

  get length() {
    return Math.sqrt(this.x * this.x + this.y ** 2);
  }
}

function paths(across, down) {
  return across === 0 || down === 0 ? 1 : paths(across - 1, down) + paths(across, down - 1);
}

function numbers() {
  paths(8, 8);
  for (let start = 1000; start < 1200; start++) {
    for (let n = start; n !== 1; ) n = n % 2 ? 3 * n + 1 : n / 2;
  }
  const sieve = new Uint8Array(20000);
  for (let n = 2; n < sieve.length; n++) {
    if (!sieve[n]) for (let multiple = n * n; multiple < sieve.length; multiple += n) sieve[multiple] = 1;
  }
  let digest = 7;
  for (let n = 0; n < 12000; n++) digest = ((digest * 31 + below(1000)) ^ (n << 3) ^ (n >>> 2)) & 0xffff;
  for (let point = 0; point < 600; point++) {
    let [x, y] = [0, 0];
    for (let turn = 0; turn < 30 && x * x + y * y <= 4; turn++) {
      const next = x * x - y * y + (point % 24) / 12 - 1.5;
      y = 2 * x * y + Math.floor(point / 24) / 12 - 1;
      x = next;
    }
  }
  return range(200).reduce((product, n) => product * BigInt(n + 1), BigInt(digest));
}

function objects() {
  const root = new Tree(5000);
  for (let n = 0; n < 1000; n++) root.insert(below(10000));
  let position = new Vector(0, 0);
  for (const key of root) {
    for (let n = 0; n < 5; n++) position = position.plus(new Vector(key * 0.5, n));
    if (position instanceof Vector && position.length > 1e5) position = new Vector(0, 0);
  }
  const items = words.map((name, id) => ({ id, name, tags: [id / 4, null] }));
  const named = items.filter(({ name }) => name.length > 3).map((item) => ({ ...item, seen: true }));
  for (const item of named.slice(0, 200)) {
    try {
      if (typeof item.missing === "undefined") throw new RangeError(item.name);
    } catch (error) {
      item.name = error.message;
    }
  }
  return JSON.parse(JSON.stringify(named, null, 2));
}

function containers() {
  const values = range(6000).map(() => below(1e6));
  const [counts, groups] = [new Map(), {}];
  values.forEach((value, at) => {
    const word = words[at % words.length];
    counts.set(word, (counts.get(word) || 0) + 1);
    (groups[word.slice(0, 2)] ??= []).push(value);
  });
  const table = range(80).map(() => new Array(80).fill(0));
  for (let i = 1; i < 80; i++) {
    for (let j = 1; j < 80; j++) {
      table[i][j] = Math.min(table[i - 1][j], table[i][j - 1]) + (words[i][0] === words[j][0] ? 0 : 1);
    }
  }
  return [
    [...new Set(values)].sort((first, second) => second - first),
    [...counts.keys()].sort(),
    Object.entries(groups).map(([key, group]) => [key, Math.max(...group)]),
  ];
}

function text() {
  const lines = [...words, ...words].map((word, n) => `${n},${word} ${n * 37},${(n / 7).toFixed(2)}`);
  let report = "";
  for (const line of lines.join("\n").split("\n")) {
    const [key, name, price] = line.trim().split(",");
    if (name.toLowerCase().startsWith("e") || name.includes("ta") || Number(key) > parseFloat(price) * 8) {
      report += name.replace(" ", "_").toUpperCase().padEnd(20) + report.length;
    }
  }
  const prose = words.join(" ");
  let sum = 0;
  for (let at = 0; at < prose.length; at++) sum += prose.charCodeAt(at);
  const swapped = prose.replace(/(\w+) (\w+)/g, (_, first, second) => second + first);
  return [sum, swapped.match(/\b[aeiou]\w+/g), Buffer.from(report).toString("base64")];
}

for (let round = 0; round < 3; round++) {
  for (const work of [numbers, objects, containers, text]) work();
  await Promise.all(range(200).map(async (n) => (await n) + 1));
}
