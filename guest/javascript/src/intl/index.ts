// `Intl`. Each service loads when it is first used.
import { defineHidden, defineLazy } from "../lazy";
import { Collator } from "./collator";
import { getCanonicalLocales } from "./data";

const UNITS = {
  canonical: ["Locale", "supportedValuesOf"],
  dates: ["DateTimeFormat"],
  numbers: ["NumberFormat"],
  phrases: ["DisplayNames", "DurationFormat", "ListFormat", "RelativeTimeFormat"],
  plurals: ["PluralRules"],
  segmenter: ["Segmenter"],
};

export const Intl = {};

defineHidden(Intl, { Collator, getCanonicalLocales, [Symbol.toStringTag]: "Intl" });
for (const [unit, names] of Object.entries(UNITS)) {
  for (const name of names) {
    defineLazy(Intl, name, () => Reflect.get(native.unit(`intl/${unit}`) as object, name), false);
  }
}
