// One copy for all services.
import * as matcher from "npm:@formatjs/intl-localematcher";

export { LookupSupportedLocales } from "npm:@formatjs/intl-localematcher";

/** A search for the best fit needs `Intl.Locale`, and FormatJS sees that only once it has loaded. */
function prepare(algorithm: unknown): void {
  if (algorithm !== "lookup") Reflect.get(Intl, "Locale");
}

export const ResolveLocale: typeof matcher.ResolveLocale = (...args) => {
  prepare(args[2].localeMatcher);
  return matcher.ResolveLocale(...args);
};

export const FilterLocales: typeof matcher.FilterLocales = (...args) => {
  prepare(args[2]);
  return matcher.FilterLocales(...args);
};

/** Numbers find their plural rules with this. Those go by language, so a lookup is enough. */
export const match: typeof matcher.match = (requested, available, fallback) =>
  matcher.match(requested, available, fallback, { algorithm: "lookup" });
