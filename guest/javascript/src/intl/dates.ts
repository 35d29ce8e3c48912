import { DateTimeFormat as Dates } from "@formatjs/intl-datetimeformat";

import { defineLazy } from "../lazy";
import { readData, withData } from "./data";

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

function withZone(options: Intl.DateTimeFormatOptions): Intl.DateTimeFormatOptions {
  const timeZone = options.timeZone ?? localZone();
  if (timeZone !== "UTC" && !hasZones) loadZones();
  return { ...options, timeZone };
}

export const DateTimeFormat = withData("DateTimeFormat", Dates, withZone);

const knownZones = new Map<string, boolean>();

/** The zone that `TZ` names, or UTC if it names none. */
export function localZone(): string {
  const name = process.env.TZ?.replace(/^:/, "") ?? "UTC";
  if (name !== "UTC" && !knownZones.has(name)) {
    try {
      new DateTimeFormat("en-US", { timeZone: name });
      knownZones.set(name, true);
    } catch {
      knownZones.set(name, false);
    }
  }
  return knownZones.get(name) ? name : "UTC";
}
