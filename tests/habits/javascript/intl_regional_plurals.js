// Formats whose words depend on the count, in locales with a region.
for (const locale of ["en-GB", "de-AT", "fr-CA", "es-419", "pt-BR", "zh-CN", "zh-TW", "no"]) {
  const format = (value, options) => value.toLocaleString(locale, options);
  console.log(locale, [
    format(1, { style: "unit", unit: "liter", unitDisplay: "long" }),
    format(2, { style: "unit", unit: "liter", unitDisplay: "long" }),
    format(2500000, { notation: "compact", compactDisplay: "long" }),
    format(2, { style: "currency", currency: "USD", currencyDisplay: "name" }),
  ].join(" | "));
}
for (const locale of ["en-US", "de-DE", "pt-BR", "ru-RU"]) {
  console.log(new Intl.DurationFormat(locale, { style: "long" }).format({ hours: 2, minutes: 1 }));
}
console.log(Intl.DurationFormat.supportedLocalesOf(["en-US"]));
