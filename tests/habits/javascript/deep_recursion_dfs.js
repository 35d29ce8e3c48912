const n = 4000;
const next = Array.from({ length: n }, (_, i) => (i + 1 < n ? [i + 1] : []));
function depth(node, seen = new Set()) {
  seen.add(node);
  let best = 0;
  for (const m of next[node]) if (!seen.has(m)) best = Math.max(best, depth(m, seen));
  return best + 1;
}
const sum = (k) => (k === 0 ? 0 : k + sum(k - 1));
console.log(sum(8000));
console.log(depth(0));
console.log(Math.max(...Array.from({ length: 50000 }, (_, i) => i)));
