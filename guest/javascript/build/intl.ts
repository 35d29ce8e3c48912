// Takes the data of the chosen locales out of FormatJS's packages.
import * as fs from "node:fs";
import * as vm from "node:vm";
import * as zlib from "node:zlib";

import { LOCALES, SERVICES } from "../src/intl/catalog";

const PACKAGES = "node_modules/@formatjs";

/** The file of the locale, or of the nearest one above it. */
function fileOf(service: string, locale: string): string {
  const file = `${PACKAGES}/intl-${service.toLowerCase()}/locale-data/${locale}.js`;
  return fs.existsSync(file) || !locale.includes("-") ? file : fileOf(service, locale.replace(/-[^-]+$/, ""));
}

/** A script that evaluates to what a data file passes to its service. */
function capturing(service: string, file: string): string {
  return `(() => { let given; const take = (data) => { given = data; };
const Intl = { ${service}: { __addLocaleData: take, __addTZData: take } };
${fs.readFileSync(file, "utf8")}
return given; })()`;
}

function compressed(service: string, file: string): Uint8Array {
  return zlib.deflateSync(JSON.stringify(vm.runInThisContext(capturing(service, file))));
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
