// Local time, when `TZ` is set.
import { memoizer } from "./memoizer";

/** No zone of today changes its offset other than on a quarter of an hour. */
const STEP_SECONDS = 900;

const formats = memoizer<Intl.DateTimeFormat>();
const offsets = memoizer<number>();

/** Minutes that local time is behind UTC. */
export function localOffset(seconds: number): number {
  const timeZone = localZone();
  const moment = Math.floor(seconds / STEP_SECONDS) * STEP_SECONDS * 1000;
  return offsets([timeZone, moment], () => {
    const format = formats(
      [timeZone],
      () => new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }),
    );
    const [, sign = "-", hours = 0, minutes = 0] =
      /GMT([+-])(\d+):(\d+)/.exec(format.format(moment)) ?? [];
    return (Number(hours) * 60 + Number(minutes)) * (sign === "-" ? 1 : -1);
  });
}

const knownZones = new Map<string, boolean>();

/** The zone that `TZ` names, or UTC if it names none. */
export function localZone(): string {
  const name = process.env.TZ?.replace(/^:/, "") ?? "UTC";
  if (name !== "UTC" && !knownZones.has(name)) {
    try {
      new Intl.DateTimeFormat("en-US", { timeZone: name });
      knownZones.set(name, true);
    } catch {
      knownZones.set(name, false);
    }
  }
  return knownZones.get(name) ? name : "UTC";
}
