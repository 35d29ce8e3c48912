class Lock {
  constructor(name) {
    this.name = name;
    console.log(`acquire ${name}`);
  }
  [Symbol.dispose]() {
    console.log(`release ${this.name}`);
  }
}
async function work() {
  using a = new Lock("a");
  await using conn = { async [Symbol.asyncDispose]() { console.log("close connection"); } };
  console.log(`working
with ${a.name}`);
}
work().then(() => console.log("done"));
