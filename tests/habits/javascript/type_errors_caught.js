"use strict";
const user = { profile: null, tags: "a,b", save() {} };
const cases = [
  () => user.profile.name,
  () => user.missing[0],
  () => { user.missing.x = 1; },
  () => user.tags.map((t) => t),
  () => user.load(),
  () => { const { id } = user.missing; },
  () => { for (const x of user) console.log(x); },
  () => { const limit = 1; limit = 2; },
  () => { Object.freeze(user).tags = ""; },
  () => { user.extra = 1; },
  () => { early; let early; },
  () => [].reduce((a, b) => a + b),
  () => (1.5).toFixed(200),
  () => "ab".repeat(-1),
  () => 1n + 1,
  () => BigInt(1.5),
  () => new Date("nope").toISOString(),
  () => Object.keys(null),
  () => decodeURIComponent("%"),
  () => new RegExp("(a"),
  () => new user.save(),
  () => [1].map(undefined),
  () => `${Symbol("s")}`,
  () => { const f = () => f(); f(); },
  () => structuredClone({ f: Math.max }),
  () => new URL("not a url"),
];
for (const run of cases) {
  try {
    run();
  } catch (e) {
    console.log(`${e.name}: ${e.message}`);
  }
}
