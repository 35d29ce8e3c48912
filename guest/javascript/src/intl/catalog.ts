// The locales whose data is in the guest. The build reads this too.

export const LOCALES = `ar cs da de de-AT de-CH en en-AU en-CA en-GB en-IE en-IN en-NZ en-SG en-ZA es
  es-AR es-MX es-US fi fr fr-CA fr-CH he hi id it ja ko nb nl pl pt pt-PT ru sv th tr uk vi zh
  zh-Hant`.split(/\s+/);

/** The services whose data is JSON. */
export const SERVICES = ["DateTimeFormat", "DisplayNames", "ListFormat", "NumberFormat", "RelativeTimeFormat"];
