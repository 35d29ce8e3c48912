// `Intl.Collator`: the three levels of Unicode's default order, from a character's decomposition.
// Scripts other than Latin keep the order of their code points.

import { memoizer } from "./memoizer";

type Locales = string | string[] | undefined;

const PUNCTUATION = "\t\n\v\f\r _-–—,;:!¡?¿.…·'‘’\"“”«»()[]{}§¶@*/\\&#%`´¨^¯°©®+±÷×<=>¬|~¤¢$£¥€";
/** The marks in the order of their accents: acute, grave, breve, circumflex, caron and so on. */
const ACCENTS =
  "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304";
const EXPANSIONS: Record<string, string | undefined> = {
  ß: "s\u036fs",
  æ: "a\u036fe",
  œ: "o\u036fe",
  ø: "o\u0338",
  ł: "l\u0338",
  đ: "d\u0338",
  ð: "d\u036f",
  ı: "i\u036f",
  ς: "σ",
};
/** By language, the letters of its own, after the one that each follows. */
const TAILORINGS: Record<string, string[] | undefined> = {
  es: ["nñ"],
  sv: ["zåäö"],
  fi: ["zåäö"],
  da: ["zæøå"],
  nb: ["zæøå"],
  no: ["zæøå"],
  ru: ["ий"],
  uk: ["ий"],
  pl: ["aą", "cć", "eę", "lł", "nń", "oó", "sś", "zźż"],
  cs: ["cč", "rř", "sš", "zž"],
  tr: ["cç", "gğ", "hı", "oö", "sş", "uü"],
};

// A weight is a group and a rank within it, so that keys compare as strings.
const [PUNCTUATION_GROUP, SYMBOL_GROUP, DIGIT_GROUP, LETTER_GROUP] = [
  "\x02",
  "\x03",
  "\x04",
  "\x05",
];
const CACHED_KEYS = 50_000;

type Weights = [primary: string, secondary: string, tertiary: string];

const rank = (at: number) => String.fromCharCode(0x10 + at);

function primaryOf(character: string): string {
  const at = PUNCTUATION.indexOf(character);
  if (at >= 0) return PUNCTUATION_GROUP + rank(at);
  if (/\p{L}/u.test(character)) return LETTER_GROUP + character;
  return (/\p{N}/u.test(character) ? DIGIT_GROUP : SYMBOL_GROUP) + character;
}

export class Collator {
  readonly #options: Intl.ResolvedCollatorOptions;
  readonly #tailoring: string[];
  readonly #weights = new Map<string, Weights>();
  readonly #keys = new Map<string, string>();

  constructor(locales?: Locales, options: Intl.CollatorOptions = {}) {
    const locale = String([locales].flat().at(0) ?? "en-US");
    const {
      usage = "sort",
      sensitivity = "variant",
      ignorePunctuation = false,
      caseFirst = "false",
    } = options;
    const numeric = options.numeric ?? /-kn(?!-false)/.test(locale);
    this.#options = {
      locale,
      usage,
      sensitivity,
      ignorePunctuation,
      collation: "default",
      numeric,
      caseFirst,
    };
    this.#tailoring = TAILORINGS[locale.split("-")[0]] ?? [];
  }

  #weigh(character: string): Weights {
    const lower = character.toLowerCase();
    const letterCase =
      (lower !== character) === (this.#options.caseFirst === "upper") ? "\x02" : "\x03";
    const own = this.#tailoring.find((letters) => letters.indexOf(lower) > 0);
    if (own) return [`${primaryOf(own[0])}\uffff${rank(own.indexOf(lower))}`, "\x02", letterCase];
    const weights: Weights = ["", "", ""];
    for (const part of EXPANSIONS[lower] ?? lower.normalize("NFKD")) {
      if (/[\u0300-\u036f]/.test(part)) {
        weights[1] += ACCENTS.includes(part) ? rank(ACCENTS.indexOf(part)) : part;
      } else if (!this.#options.ignorePunctuation || !/[\p{P}\s]/u.test(part)) {
        weights[0] += primaryOf(part);
        weights[1] += "\x02";
        weights[2] += letterCase;
      }
    }
    return weights;
  }

  #keyOf(text: string): string {
    const { numeric, sensitivity } = this.#options;
    let [primary, secondary, tertiary] = ["", "", ""];
    for (const piece of numeric ? (text.normalize().match(/\d+|\D/gu) ?? []) : text.normalize()) {
      if (numeric && piece >= "0" && piece < ":") {
        const digits = piece.replace(/^0+/, "");
        primary += DIGIT_GROUP + rank(digits.length) + digits;
        continue;
      }
      let weights = this.#weights.get(piece);
      if (!weights) this.#weights.set(piece, (weights = this.#weigh(piece)));
      primary += weights[0];
      secondary += weights[1];
      tertiary += weights[2];
    }
    if (sensitivity === "base" || sensitivity === "case") secondary = "";
    if (sensitivity === "base" || sensitivity === "accent") tertiary = "";
    const key = [primary, secondary, tertiary].join("\x01");
    if (this.#keys.size >= CACHED_KEYS) this.#keys.clear();
    this.#keys.set(text, key);
    return key;
  }

  readonly compare = (first: unknown, second: unknown): number => {
    const a = this.#keys.get(first as string) ?? this.#keyOf(String(first));
    const b = this.#keys.get(second as string) ?? this.#keyOf(String(second));
    return a < b ? -1 : a > b ? 1 : 0;
  };

  resolvedOptions(): Intl.ResolvedCollatorOptions {
    return { ...this.#options };
  }

  static supportedLocalesOf(locales: Locales): string[] {
    return [locales ?? []].flat();
  }
}

const plain = new Collator();
const made = memoizer<Collator>();

export function collatorFor(locales: Locales, options: Intl.CollatorOptions | undefined): Collator {
  return locales === undefined && options === undefined
    ? plain
    : made([locales, options], () => new Collator(locales, options));
}
