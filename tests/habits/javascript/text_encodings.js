const { StringDecoder } = require("string_decoder");
const bytes = new TextEncoder().encode("€5 😀");
console.log(bytes, Buffer.byteLength("€5 😀"));
const decoder = new TextDecoder();
console.log(decoder.decode(bytes.slice(0, 2), { stream: true }) + decoder.decode(bytes.slice(2)));
const sd = new StringDecoder("utf8");
console.log([sd.write(Buffer.from(bytes.slice(0, 6))), sd.end(Buffer.from(bytes.slice(6)))]);
console.log(new TextDecoder("latin1").decode(Uint8Array.of(0x63, 0xe9)), new TextDecoder("utf-16le").decode(Buffer.from("hi", "utf16le")));
console.log(Buffer.from([0xff, 0x41, 0xe2, 0x82]).toString(), btoa("hello"), atob("aGk="), encodeURIComponent("a b/é"));
try {
  btoa("€");
} catch (e) {
  console.log(e.name);
}
