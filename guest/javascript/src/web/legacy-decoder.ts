// The encodings other than UTF-8.
export { TextDecoder } from "npm:@exodus/bytes/encoding.js";
