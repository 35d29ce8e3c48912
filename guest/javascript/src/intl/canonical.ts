// What needs the tables of aliases and likely subtags.
export { getCanonicalLocales } from "@formatjs/intl-getcanonicallocales";
export { Locale } from "@formatjs/intl-locale";
export { supportedValuesOf } from "@formatjs/intl-supportedvaluesof";
