const files = ["img12.png", "Img2.png", "img10.png", "_notes.txt", "img1.png", "émile.doc", "Zebra", "apple", "Apple", "10 things", "9 lives", "a-b", "a b", "ab"];
console.log(files.toSorted().join("|"));
console.log(files.toSorted((a, b) => a.localeCompare(b)).join("|"));
console.log(files.toSorted(new Intl.Collator(undefined, { numeric: true, sensitivity: "base" }).compare).join("|"));
console.log(["z", "ä", "a", "ö"].sort((a, b) => a.localeCompare(b, "sv")), ["z", "ä", "a"].sort((a, b) => a.localeCompare(b, "de")));
console.log("résumé".localeCompare("RESUME", "en", { sensitivity: "base" }), "a".localeCompare("B"));
