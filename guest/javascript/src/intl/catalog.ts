// The locales whose data is in the guest. The build reads this too.

export const LOCALES =
  `ar ar-EG ar-SA cs da de de-AT de-CH en en-AU en-CA en-GB en-IE en-IN en-NZ en-SG en-ZA es
  es-AR es-MX es-US fi fr fr-CA fr-CH he hi id it ja ko nb nl pl pt pt-PT ru sv th tr uk vi zh
  zh-Hant`.split(/\s+/);

/** The services whose data is JSON. */
export const SERVICES = [
  "DateTimeFormat",
  "DisplayNames",
  "ListFormat",
  "NumberFormat",
  "RelativeTimeFormat",
];

/** The fields that a date pattern shows, as sorted letters, with one letter for each kind. */
export function fieldsOf(pattern: string): string {
  const letters = pattern
    .replace(/'[^']*'/g, "")
    .replace(/[Hkh]/g, "K")
    .replace(/[ce]/g, "E")
    .replace(/[vOV]/g, "z")
    .replaceAll("L", "M");
  return Array.from("BEGKMdmsyz")
    .filter((letter) => letters.includes(letter))
    .join("");
}
