// Stands in for the package that `whatwg-url` encodes queries with: here they are always UTF-8.

export function percentEncodeAfterEncoding(
  _: string,
  text: string,
  extra: string,
  spaceAsPlus = false,
): string {
  let result = "";
  for (const byte of native.encodeUtf8(text)) {
    const character = String.fromCharCode(byte);
    if (spaceAsPlus && character === " ") result += "+";
    else if (byte > 0x1f && byte < 0x7f && !extra.includes(character)) result += character;
    else result += `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
  }
  return result;
}
