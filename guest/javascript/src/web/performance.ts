// `performance`, and `perf_hooks`.
import { uptime } from "../node/process";

interface Entry {
  name: string;
  entryType: string;
  startTime: number;
  duration: number;
  detail: unknown;
}

type Moment = string | number | undefined;

let entries: Entry[] = [];
const observers = new Map<PerformanceObserver, (entry: Entry) => void>();

function queries(list: () => Entry[]) {
  return {
    getEntries: () => [...list()],
    getEntriesByName: (name: string) => list().filter((entry) => entry.name === name),
    getEntriesByType: (type: string) => list().filter((entry) => entry.entryType === type),
  };
}

function record(entry: Entry): Entry {
  entries.push(entry);
  for (const notify of observers.values()) notify(entry);
  return entry;
}

function timeOf(moment: Moment): number | undefined {
  if (typeof moment !== "string") return moment;
  const mark = entries.findLast((entry) => entry.entryType === "mark" && entry.name === moment);
  if (!mark)
    throw new DOMException(`The "${moment}" performance mark has not been set`, "SyntaxError");
  return mark.startTime;
}

const clearing = (type: string) => (name?: string) => {
  entries = entries.filter(
    (entry) => entry.entryType !== type || (name !== undefined && entry.name !== name),
  );
};

export const performance = {
  now: uptime,
  get timeOrigin() {
    return Date.now() - uptime();
  },
  mark(name: string, { startTime = uptime(), detail = null }: Partial<Entry> = {}) {
    return record({ name, entryType: "mark", startTime, duration: 0, detail });
  },
  measure(
    name: string,
    from?: string | { start?: Moment; end?: Moment; detail?: unknown },
    to?: string,
  ) {
    const { start, end = to, detail = null } = typeof from === "object" ? from : { start: from };
    const startTime = timeOf(start) ?? 0;
    return record({
      name,
      entryType: "measure",
      startTime,
      duration: (timeOf(end) ?? uptime()) - startTime,
      detail,
    });
  },
  clearMarks: clearing("mark"),
  clearMeasures: clearing("measure"),
  ...queries(() => entries),
};

export class PerformanceObserver {
  constructor(private readonly callback: (list: object, observer: PerformanceObserver) => void) {}

  observe({ type, entryTypes = [type] }: { type?: string; entryTypes?: unknown[] }): void {
    const batch: Entry[] = [];
    observers.set(this, (entry) => {
      if (!entryTypes.includes(entry.entryType) || batch.push(entry) > 1) return;
      setImmediate(() => {
        const taken = batch.splice(0);
        this.callback(
          queries(() => taken),
          this,
        );
      });
    });
  }

  disconnect(): void {
    observers.delete(this);
  }
}
