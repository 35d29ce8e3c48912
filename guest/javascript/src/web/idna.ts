// International domain names, whose table is large.
export { toASCII, toUnicode } from "npm:tr46";
