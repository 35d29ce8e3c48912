// The `toLocale...` methods.
import type { Locales } from "./data";
import { memoizer } from "./memoizer";

const numberFormats = memoizer<Intl.NumberFormat>();
const dateFormats = memoizer<Intl.DateTimeFormat>();

export function formatNumber(
  value: number | bigint,
  locales: Locales,
  options?: Intl.NumberFormatOptions,
): string {
  return numberFormats(
    [String(locales), options],
    () => new Intl.NumberFormat(locales, options),
  ).format(value);
}

const DATE = { year: "numeric", month: "numeric", day: "numeric" } as const;
const TIME = { hour: "numeric", minute: "numeric", second: "numeric" } as const;

function withDefaults(
  fields: "date" | "time" | "both",
  options: Intl.DateTimeFormatOptions,
): Intl.DateTimeFormatOptions {
  const { dateStyle, timeStyle } = options;
  if (fields === "date" && timeStyle) throw new TypeError("Invalid option : timeStyle");
  if (fields === "time" && dateStyle) throw new TypeError("Invalid option : dateStyle");
  const hasDate =
    fields !== "time" && (options.weekday ?? options.year ?? options.month ?? options.day);
  const hasTime =
    fields !== "date" &&
    (options.dayPeriod ??
      options.hour ??
      options.minute ??
      options.second ??
      options.fractionalSecondDigits);
  if ([hasDate, hasTime, dateStyle, timeStyle].some(Boolean)) return options;
  return { ...options, ...(fields !== "time" && DATE), ...(fields !== "date" && TIME) };
}

export function formatDate(
  date: Date,
  fields: "date" | "time" | "both",
  locales: Locales,
  options: Intl.DateTimeFormatOptions = {},
): string {
  const key = [String(locales), options, fields, process.env.TZ];
  return dateFormats(
    key,
    () => new Intl.DateTimeFormat(locales, withDefaults(fields, options)),
  ).format(date);
}

export function zoneName(date: Date): string {
  return formatDate(date, "date", "en-US", { year: "numeric", timeZoneName: "long" }).replace(
    /^\d+,? (at )?/,
    "",
  );
}
