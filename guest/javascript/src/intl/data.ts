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
  const plain = tags.every((tag) => /^[a-z]{2}(-[A-Z]{2})?$/.test(tag) && LOCALES.includes(tag.slice(0, 2)));
  return plain ? [...new Set(tags)] : load("intl/canonical").getCanonicalLocales(tags);
}

/** The locale whose data serves a tag. */
function sourceOf(tag: string): string | undefined {
  if (/^zh-(TW|HK|MO)/.test(tag)) return "zh-Hant";
  if (LOCALES.includes(tag)) return tag;
  return tag.includes("-") ? sourceOf(tag.replace(/-[^-]*$/, "")) : undefined;
}

interface Service {
  new (...args: never[]): object;
  __addLocaleData(data: never): void;
}

/** The service, loading what each call needs. `prepare` may do more, and returns the options to use. */
export function withData<Type extends Service>(name: string, service: Type, prepare = (options: object) => options): Type {
  const registered = new Set<string>();
  const sources = new Map<string, object>();

  function register(tag: string, source: string): void {
    if (registered.has(tag)) return;
    const entry = sources.get(source) ?? ((name === "PluralRules" ? native.unit(`intl/${name}/${source}`) : readData(`${name}/${source}`)) as object);
    sources.set(source, entry);
    service.__addLocaleData({ ...entry, locale: tag } as never);
    registered.add(tag);
  }

  function choose(locales: Locales): string {
    const tag = getCanonicalLocales(locales).find(sourceOf) ?? DEFAULT_LOCALE;
    register(tag.replace(/-[a-z]-.*/, ""), sourceOf(tag) ?? "en");
    return tag;
  }

  function make([locales, options]: unknown[], target: unknown = service): object {
    const args = [choose(locales as Locales), prepare({ ...(options as object), localeMatcher: "lookup" })];
    return Reflect.construct(service, args, target as Type) as object;
  }

  Object.defineProperty(service, "supportedLocalesOf", { value: (locales: Locales) => getCanonicalLocales(locales).filter(sourceOf) });
  return new Proxy(service, { construct: (_, args, target) => make(args, target), apply: (_, __, args: unknown[]) => make(args) });
}
