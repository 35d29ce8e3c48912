class MinHeap {
  items = [];
  push(x) {
    const a = this.items;
    for (let i = a.push(x) - 1, p; i > 0 && a[(p = (i - 1) >> 1)][0] > a[i][0]; i = p) [a[i], a[p]] = [a[p], a[i]];
  }
  pop() {
    const a = this.items, top = a[0], last = a.pop();
    if (a.length) {
      a[0] = last;
      for (let i = 0; ; ) {
        let m = i;
        for (const c of [2 * i + 1, 2 * i + 2]) if (c < a.length && a[c][0] < a[m][0]) m = c;
        if (m === i) break;
        [a[i], a[m]] = [a[m], a[i]];
        i = m;
      }
    }
    return top;
  }
}
const graph = { A: { B: 4, C: 2 }, B: { D: 5 }, C: { B: 1, D: 8 }, D: {}, E: {} };
const dist = Object.fromEntries(Object.keys(graph).map((k) => [k, Infinity]));
const heap = new MinHeap();
heap.push([(dist.A = 0), "A"]);
while (heap.items.length) {
  const [d, u] = heap.pop();
  for (const [v, w] of Object.entries(graph[u])) if (d + w < dist[v]) heap.push([(dist[v] = d + w), v]);
}
console.log(dist, heap);
