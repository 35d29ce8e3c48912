// The built-in methods that need `Intl`, which loads when one of them is first called.
import { collatorFor } from "../intl/collator";
import { defineHidden, load } from "../lazy";

type Locales = string | string[] | undefined;

const methods = () => load("intl/locale-methods");

function toLocaleString(
  this: number | bigint,
  locales?: Locales,
  options?: Intl.NumberFormatOptions,
) {
  return methods().formatNumber(this.valueOf(), locales, options);
}
defineHidden(Number.prototype, { toLocaleString });
defineHidden(BigInt.prototype, { toLocaleString });

defineHidden(Array.prototype, {
  toLocaleString(this: (number | null | undefined)[], locales?: Locales, options?: object) {
    return Array.from(this, (item) => item?.toLocaleString(locales, options)).join(",");
  },
});

const dotless = (locales: Locales) => /^(tr|az)\b/.test(String(locales));

defineHidden(String.prototype, {
  localeCompare(this: unknown, other: unknown, locales?: Locales, options?: Intl.CollatorOptions) {
    return collatorFor(locales, options).compare(String(this), String(other));
  },
  toLocaleUpperCase(this: string, locales?: Locales) {
    return (dotless(locales) ? this.replaceAll("i", "İ") : this).toUpperCase();
  },
  toLocaleLowerCase(this: string, locales?: Locales) {
    return (dotless(locales) ? this.replaceAll("İ", "i").replaceAll("I", "ı") : this).toLowerCase();
  },
});

function dateMethod(fields: "date" | "time" | "both") {
  return function (this: Date, locales?: Locales, options?: Intl.DateTimeFormatOptions) {
    return Number.isNaN(this.getTime())
      ? "Invalid Date"
      : methods().formatDate(this, fields, locales, options);
  };
}

function withZoneName(method: string) {
  const plain = Reflect.get(Date.prototype, method) as (this: Date) => string;
  return function (this: Date) {
    const text = plain.call(this);
    if (Number.isNaN(this.getTime())) return text;
    return `${text} (${process.env.TZ ? methods().zoneName(this) : "Coordinated Universal Time"})`;
  };
}

defineHidden(Date.prototype, {
  toLocaleString: dateMethod("both"),
  toLocaleDateString: dateMethod("date"),
  toLocaleTimeString: dateMethod("time"),
  toString: withZoneName("toString"),
  toTimeString: withZoneName("toTimeString"),
});
