// Takes the data of the chosen locales out of FormatJS's packages.
import * as fs from "node:fs";
import * as vm from "node:vm";
import * as zlib from "node:zlib";

import { fieldsOf, LOCALES, SERVICES } from "../src/intl/catalog";

const PACKAGES = "node_modules/@formatjs";

/** The file of the locale, or of the nearest one above it. */
function fileOf(service: string, locale: string): string {
  const file = `${PACKAGES}/intl-${service.toLowerCase()}/locale-data/${locale}.js`;
  return fs.existsSync(file) || !locale.includes("-")
    ? file
    : fileOf(service, locale.replace(/-[^-]+$/, ""));
}

/** A script that evaluates to what a data file passes to its service. */
function capturing(service: string, file: string): string {
  return `(() => { let given; const take = (data) => { given = data; };
const Intl = { ${service}: { __addLocaleData: take, __addTZData: take } };
${fs.readFileSync(file, "utf8")}
return given; })()`;
}

interface DateData {
  formats: Record<string, Record<string, string> | undefined>;
}

/** The Gregorian calendar alone, with its patterns by their fields: see src/intl/dates.ts. */
function regrouped(data: DateData): DateData {
  const formats: DateData["formats"] = {};
  const patterns = data.formats.gregory ?? {};
  for (const [skeleton, pattern] of Object.entries(patterns)) {
    // V8 uses neither these short years nor these joins of a weekday and a time.
    if (/^yy(?!y)M|^E,? [^zvO]*$/.test(skeleton)) continue;
    const group = (formats[fieldsOf(skeleton)] ??= {});
    group[skeleton] = pattern;
    // Where a month has no name, as in Japanese, its long form is its short one.
    if (!/MMM|LLL/.test(pattern)) group[skeleton.replace(/(?<!M)MMM(?!M)/, "MMMM")] ??= pattern;
  }
  return Object.assign(data, { formats, ca: ["gregory"], calendarData: undefined });
}

function compressed(service: string, file: string): Uint8Array {
  const entry = vm.runInThisContext(capturing(service, file)) as { data?: Partial<DateData> };
  if (entry.data?.formats) entry.data = regrouped(entry.data as DateData);
  const json = JSON.stringify(entry);
  // V8 puts a plain space where CLDR has a narrow one, as before "PM".
  return zlib.deflateSync(service === "DateTimeFormat" ? json.replaceAll("\u202f", " ") : json);
}

/** Plural rules are functions, so they are units. */
export function localeUnits(): [string, string][] {
  return LOCALES.map((locale) => [
    `intl/PluralRules/${locale}`,
    `(function (module) { module.exports = ${capturing("PluralRules", fileOf("PluralRules", locale))} })`,
  ]);
}

/** Each file's name, and a function that makes its content. */
export function localeData(): [string, () => Uint8Array][] {
  const zones = `${PACKAGES}/intl-datetimeformat/add-all-tz.js`;
  return [
    ["intl/zones.json.z", () => compressed("DateTimeFormat", zones)],
    ...SERVICES.flatMap((service) =>
      LOCALES.map((locale): [string, () => Uint8Array] => [
        `intl/${service}/${locale}.json.z`,
        () => compressed(service, fileOf(service, locale)),
      ]),
    ),
  ];
}
