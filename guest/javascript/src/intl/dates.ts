import { DateTimeFormat as Dates } from "@formatjs/intl-datetimeformat";

import { defineLazy } from "../lazy";
import { fieldsOf } from "./catalog";
import { type Entry, readData, withData } from "./data";
import { memoizer } from "./memoizer";
import { localZone } from "./zones";

type PackedZones = Parameters<typeof Dates.__addTZData>[0];

let hasZones = false;

/** Unpacking every zone is slow, so each is unpacked when it is first read. */
function loadZones(): void {
  const packed = readData("zones") as PackedZones;
  const zones = Dates.tzData;
  for (const zone of packed.zones) {
    const name = zone.slice(0, zone.indexOf("|"));
    defineLazy(zones, name, () => {
      Dates.__addTZData({ ...packed, zones: [zone] });
      const rows = Dates.tzData[name];
      Dates.tzData = zones;
      return rows;
    });
  }
  hasZones = true;
}

interface DateData {
  /** By the fields that they show. */
  formats: Record<string, object>;
  intervalFormatTemplates?: Record<"dates" | "times", string[][]>;
}

const LETTERS = {
  dayPeriod: "B",
  weekday: "E",
  era: "G",
  hour: "K",
  month: "M",
  day: "d",
  minute: "m",
  second: "s",
  year: "y",
  timeZoneName: "z",
} as const;

/** The fields that the options ask for. With a style, those that a range of its times may show. */
function wantedFields(options: Intl.DateTimeFormatOptions): string {
  const { dateStyle, timeStyle } = options;
  const date = dateStyle
    ? { full: "EyMd", long: "yMd", medium: "yMd", short: "yMd" }[dateStyle]
    : "";
  const time = timeStyle
    ? { full: "Kmsz", long: "Kmsz", medium: "Kms", short: "Km" }[timeStyle]
    : "";
  const asked =
    Object.entries(LETTERS)
      .map(([option, letter]) => (Reflect.get(options, option) ? letter : ""))
      .join("") +
    date +
    time;
  return fieldsOf(/^[Gz]*$/.test(asked) ? `${asked}yMd` : asked);
}

/** FormatJS parses and scores each of a locale's thousands of patterns, so it gets only the nearest. */
function narrowed(data: DateData, wanted: string): object {
  const lacking = (some: string, all: string) =>
    Array.from(some).filter((letter) => !all.includes(letter)).length;
  const distance = (fields: string) => 2 * lacking(wanted, fields) + lacking(fields, wanted);
  const groups = Object.keys(data.formats);
  const least = wanted in data.formats ? 0 : Math.min(...groups.map(distance));
  const nearest = least === 0 ? [wanted] : groups.filter((fields) => distance(fields) <= least + 1);
  const fitting = (rows: string[][] = [], letters: RegExp) =>
    rows.filter(([skeleton]) => fieldsOf(skeleton) === wanted.replace(letters, ""));
  const templates = data.intervalFormatTemplates;
  return {
    ...data,
    formats: {
      gregory: Object.fromEntries(
        nearest.flatMap((fields) => Object.entries(data.formats[fields])),
      ),
    },
    intervalFormatTemplates: {
      dates: fitting(templates?.dates, /[BKmsz]/g),
      times: fitting(templates?.times, /[EGMdy]/g),
    },
  };
}

const prepared = memoizer<(typeof Dates.localeData)[string]>();

function prepare({ locale, data }: Entry, options: Intl.DateTimeFormatOptions): object {
  const timeZone = options.timeZone ?? localZone();
  if (timeZone !== "UTC" && !hasZones) loadZones();
  const wanted = wantedFields(options);
  Dates.localeData[locale] = prepared([locale, wanted], () => {
    Dates.__addLocaleData({ locale, data: narrowed(data as DateData, wanted) } as never);
    return Dates.localeData[locale];
  });
  return { ...options, timeZone };
}

export const DateTimeFormat = withData("DateTimeFormat", Dates, prepare);
