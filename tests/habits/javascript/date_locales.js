const d = new Date(Date.UTC(2024, 2, 5, 14, 7, 9));
console.log(d.toLocaleString(), "|", d.toLocaleDateString(), "|", d.toLocaleTimeString());
for (const locale of ["en-US", "en-GB", "de-DE", "fr-FR", "es-ES", "ja-JP", "zh-CN", "pt-BR", "sv-SE", "ru-RU", "it-IT", "nl-NL"]) {
  console.log(locale, d.toLocaleDateString(locale), "|", d.toLocaleString(locale), "|", d.toLocaleDateString(locale, { weekday: "long", year: "numeric", month: "long", day: "numeric" }));
}
console.log(d.toLocaleString("default", { month: "long" }), d.toLocaleDateString("en-US", { month: "short", day: "numeric" }), d.toLocaleDateString("en-US", { weekday: "short" }));
console.log(d.toLocaleString("en-US", { dateStyle: "full", timeStyle: "long" }));
console.log(d.toLocaleString("en-US", { month: "long", day: "numeric", year: "numeric", hour: "numeric", minute: "2-digit" }));
console.log(String(d));
