const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
async function* cursor(name) {
  try {
    for (let row = 1; row <= 3; row++) yield row;
  } finally {
    await sleep(2);
    console.log(`closed ${name}`);
  }
}
async function firstEven() {
  for await (const row of cursor("search")) if (row % 2 === 0) return row;
}

console.log("found", await firstEven());
outer: for await (const a of cursor("outer")) {
  for await (const b of cursor("inner")) {
    if (a === 2) break outer;
    if (b === 2) continue outer;
  }
}
try {
  for await (const row of cursor("import")) throw new Error(`bad row ${row}`);
} catch (err) {
  console.log(err.message);
}
