import { parse as parsePlain, stringify } from "querystring-es3";

const parse: typeof parsePlain = (...args) =>
  Object.setPrototypeOf(parsePlain(...args), null) as ReturnType<typeof parsePlain>;

function unescape(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export default {
  parse,
  stringify,
  decode: parse,
  encode: stringify,
  escape: encodeURIComponent,
  unescape,
};
