// Types for the packages that have none. `npm:` marks a package that has the name of a Node module.

declare module "npm:assert" {
  import assert from "node:assert";
  export default assert;
}
declare module "npm:assert/build/internal/util/comparisons" {
  export function isDeepStrictEqual(a: unknown, b: unknown): boolean;
}
declare module "npm:buffer" {
  export { Buffer, kMaxLength } from "node:buffer";
}
declare module "npm:events" {
  export { default } from "node:events";
}
declare module "npm:string_decoder" {
  export { StringDecoder } from "node:string_decoder";
}
declare module "npm:url" {
  export { format, parse, resolve } from "node:url";
}
declare module "npm:tr46" {
  export function toASCII(domain: string, options?: object): string | null;
  export function toUnicode(domain: string, options?: object): { domain: string };
}
declare module "npm:@formatjs/intl-localematcher" {
  export * from "@formatjs/intl-localematcher";
}
declare module "@pkgjs/parseargs" {
  export { parseArgs } from "node:util";
}
declare module "path-browserify" {
  export { default } from "node:path";
}
declare module "picomatch" {
  export default function picomatch(patterns: string | string[]): (path: string) => boolean;
}
declare module "querystring-es3" {
  export { parse, stringify } from "node:querystring";
}
declare module "readable-stream" {
  export { Stream } from "node:stream";
}
declare module "builtin-status-codes/browser" {
  export { STATUS_CODES as default } from "node:http";
}
