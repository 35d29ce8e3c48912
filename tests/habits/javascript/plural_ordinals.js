const ordinal = new Intl.PluralRules("en-US", { type: "ordinal" });
const suffix = { one: "st", two: "nd", few: "rd", other: "th" };
console.log([1, 2, 3, 4, 11, 12, 21, 102].map((n) => n + suffix[ordinal.select(n)]).join(" "));
console.log([1, 2, 5].map((n) => new Intl.PluralRules("ru").select(n)));
console.log(new Intl.DisplayNames(["en"], { type: "region" }).of("DE"), new Intl.DisplayNames(["fr"], { type: "language" }).of("es"));
console.log(new Intl.RelativeTimeFormat("es").format(-3, "hour"), new Intl.ListFormat("de").format(["A", "B", "C"]));
const text = "Hi 👨‍👩‍👧 there. It's fine!";
console.log([...new Intl.Segmenter().segment(text)].length);
console.log([...new Intl.Segmenter("en", { granularity: "word" }).segment(text)].filter((s) => s.isWordLike).map((s) => s.segment));
