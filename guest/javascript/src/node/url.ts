import { format as formatParts, parse, resolve } from "npm:url";

import { nodeError } from "../errors";
import { load } from "../lazy";
import { fileUrl } from "../loader/compile";
import path from "./path";

function fileURLToPath(url: string | URL): string {
  const { protocol, pathname } = new URL(url);
  if (protocol !== "file:")
    throw nodeError(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  return decodeURIComponent(pathname);
}

function format(url: URL | string, { auth = true, fragment = true, search = true } = {}): string {
  if (!(url instanceof URL)) return formatParts(url);
  const hidden = {
    ...(!auth && { username: "", password: "" }),
    ...(!fragment && { hash: "" }),
    ...(!search && { search: "" }),
  };
  return Object.assign(new URL(url), hidden).href;
}

export default {
  URL,
  URLSearchParams,
  parse,
  resolve,
  format,
  fileURLToPath,
  pathToFileURL: (file: string) =>
    new URL(fileUrl(path.resolve(file) + (/.\/$/.test(file) ? "/" : ""))),
  domainToASCII: (domain: string) => URL.parse(`http://${domain}`)?.hostname ?? "",
  domainToUnicode: (domain: string) => load("web/idna").toUnicode(domain).domain,
};
