// Local time, when `TZ` is set.
import { DateTimeFormat, localZone } from "./dates";
import { memoizer } from "./memoizer";

/** No zone of today changes its offset other than on a quarter of an hour. */
const STEP_SECONDS = 900;

const formats = memoizer<InstanceType<typeof DateTimeFormat>>();
const offsets = memoizer<number>();

/** Minutes that local time is behind UTC. */
export function localOffset(seconds: number): number {
  const timeZone = localZone();
  const moment = Math.floor(seconds / STEP_SECONDS) * STEP_SECONDS * 1000;
  return offsets([timeZone, moment], () => {
    const format = formats([timeZone], () => new DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }));
    const [, sign = "-", hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(moment)) ?? [];
    return (Number(hours) * 60 + Number(minutes)) * (sign === "-" ? 1 : -1);
  });
}
