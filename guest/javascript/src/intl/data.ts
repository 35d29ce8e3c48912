// Gives a FormatJS service the data of a locale when that is first asked for.
import { load } from "../lazy";
import { readFileSync } from "../node/fs/files";
import { LOCALES } from "./catalog";

export type Locales = Intl.LocalesArgument;

const DEFAULT_LOCALE = "en-US";
const ZLIB_WINDOW = 15;

export function readData(name: string): unknown {
  const compressed = readFileSync(`/usr/lib/javascript/intl/${name}.json.z`) as Buffer;
  return JSON.parse(native.decodeUtf8(native.inflate(compressed, ZLIB_WINDOW)));
}

/** Plain tags need none of the tables of aliases. */
export function getCanonicalLocales(locales: Locales): string[] {
  const tags = locales === undefined ? [] : [locales].flat().map(String);
  const plain = tags.every(
    (tag) => /^[a-z]{2}(-[A-Z]{2})?$/.test(tag) && LOCALES.includes(tag.slice(0, 2)),
  );
  if (plain) return [...new Set(tags)];
  const canonical = load("intl/canonical");
  try {
    return canonical.getCanonicalLocales(tags);
  } catch {
    throw new RangeError("Incorrect locale information provided");
  }
}

/** The locale whose data serves a tag. */
function sourceOf(tag: string): string | undefined {
  if (/^zh-(TW|HK|MO)/.test(tag)) return "zh-Hant";
  if (tag === "no") return "nb";
  if (tag === "es-419") return "es-MX";
  if (LOCALES.includes(tag)) return tag;
  return tag.includes("-") ? sourceOf(tag.replace(/-[^-]*$/, "")) : undefined;
}

interface Service {
  new (...args: never[]): object;
  __addLocaleData(data: never): void;
}

export interface Entry {
  locale: string;
  data: object;
}

/** Gives a service the locale's data, before it is constructed. Returns the options to use. */
type Prepare = (entry: Entry, options: object) => object;

function registeringOnce(service: Service): Prepare {
  const registered = new Set<string>();
  return (entry, options) => {
    if (!registered.has(entry.locale)) service.__addLocaleData(entry as never);
    registered.add(entry.locale);
    return options;
  };
}

function reworded(error: Error, options?: { timeZone?: string }): Error {
  const wordings: Record<string, string | undefined> = {
    "Invalid timeZoneName": `Invalid time zone specified: ${String(options?.timeZone)}`,
    "currency cannot be undefined": "Currency code is required with currency style.",
  };
  return Object.assign(error, { message: wordings[error.message] ?? error.message });
}

/** The service, loading what each use of it needs. */
export function withData<Type extends Service>(
  name: string,
  service: Type,
  prepare = registeringOnce(service),
): Type {
  const sources = new Map<string, Entry>();

  function entryOf(source: string): Entry {
    const entry =
      sources.get(source) ??
      ((name === "PluralRules"
        ? native.unit(`intl/${name}/${source}`)
        : readData(`${name}/${source}`)) as Entry);
    sources.set(source, entry);
    return entry;
  }

  function make([locales, options]: unknown[], target: unknown = service): object {
    const tag = getCanonicalLocales(locales as Locales).find(sourceOf) ?? DEFAULT_LOCALE;
    const entry = { ...entryOf(sourceOf(tag) ?? "en"), locale: tag.replace(/-[a-z]-.*/, "") };
    const args = [tag, prepare(entry, { ...(options as object), localeMatcher: "lookup" })];
    try {
      return Reflect.construct(service, args, target as Type) as object;
    } catch (error) {
      throw reworded(error as Error, options as { timeZone?: string } | undefined);
    }
  }

  Object.defineProperty(service, "supportedLocalesOf", {
    value: (locales: Locales) => getCanonicalLocales(locales).filter(sourceOf),
  });
  return new Proxy(service, {
    construct: (_, args, target) => make(args, target),
    apply: (_, __, args: unknown[]) => make(args),
  });
}
