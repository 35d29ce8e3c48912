const players = "Ann Bo Cy Di Ed Flo Gus Hal Ida Jo Kim Lee".split(" ").map((name, i) => ({ name, score: (i * 7) % 4 }));
const names = (list) => list.map((p) => p.name).join(" ");
console.log(names([...players].sort((a, b) => (a.score < b.score ? 1 : -1))));
console.log(names([...players].sort((a, b) => (a.score > b.score ? -1 : 1))));
console.log(names([...players].sort((a, b) => b.score - a.score)));
