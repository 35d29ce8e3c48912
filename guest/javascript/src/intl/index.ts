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

/** FormatJS finds one service from another only if it has already loaded. */
const NEEDS: Record<string, string[] | undefined> = {
  NumberFormat: ["PluralRules"],
  DateTimeFormat: ["NumberFormat"],
  RelativeTimeFormat: ["NumberFormat"],
  DurationFormat: ["NumberFormat", "ListFormat"],
};

export const Intl = {};

const callable = new Proxy(Collator, {
  apply: (_, __, args) => Reflect.construct(Collator, args) as Collator,
});
defineHidden(Intl, { Collator: callable, getCanonicalLocales, [Symbol.toStringTag]: "Intl" });
for (const [unit, names] of Object.entries(UNITS)) {
  for (const name of names) {
    defineLazy(
      Intl,
      name,
      () => {
        for (const needed of NEEDS[name] ?? []) Reflect.get(Intl, needed);
        return Reflect.get(native.unit(`intl/${unit}`) as object, name);
      },
      false,
    );
  }
}
