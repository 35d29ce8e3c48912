const sales = [
  { region: "North", rep: "Zoë", amount: 12500.5, date: "2024-03-02" },
  { region: "South", rep: "adam", amount: 980, date: "2024-03-15" },
  { region: "North", rep: "Émile", amount: 1234567.891, date: "2024-04-01" },
  { region: "East", rep: "Bea", amount: -45.5, date: "2024-04-20" },
];
const usd = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const byRegion = Object.groupBy(sales, (s) => s.region);
console.table(
  Object.entries(byRegion).map(([region, rows]) => ({
    region,
    deals: rows.length,
    total: usd.format(rows.reduce((sum, r) => sum + r.amount, 0)),
  }))
);
console.table(sales, ["rep", "amount"]);
console.table(new Map([["a", { x: 1 }], ["b", [1, 2]]]));
console.table([[1, 2], [3, 4], "other"]);
console.log(sales.map((s) => s.rep).sort((a, b) => a.localeCompare(b)));
