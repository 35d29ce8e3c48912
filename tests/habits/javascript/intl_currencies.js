const amount = 1234567.891;
for (const [locale, currency] of [["en-US", "USD"], ["en-GB", "GBP"], ["de-DE", "EUR"], ["fr-FR", "EUR"], ["ja-JP", "JPY"], ["en-IN", "INR"], ["pt-BR", "BRL"], ["es-ES", "EUR"], ["zh-CN", "CNY"], ["ru-RU", "RUB"], ["ko-KR", "KRW"], ["it-IT", "EUR"]]) {
  console.log(locale, new Intl.NumberFormat(locale, { style: "currency", currency }).format(amount));
}
console.log((0.4567).toLocaleString("en-US", { style: "percent", maximumFractionDigits: 1 }));
console.log([999, 1500, 2_300_000, 7.2e9].map((n) => new Intl.NumberFormat("en", { notation: "compact" }).format(n)));
console.log((88).toLocaleString("en", { style: "unit", unit: "kilometer-per-hour" }));
console.log((-12.5).toLocaleString("en-US", { style: "currency", currency: "USD", currencySign: "accounting" }));
console.log((5).toLocaleString("en-US", { minimumIntegerDigits: 2, signDisplay: "always" }), (10n ** 20n).toLocaleString());
