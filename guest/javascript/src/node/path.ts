import path from "path-browserify";

import { invalidType, unavailableFunctions } from "../errors";
import { load } from "../lazy";

function checking<Result>(original: (...paths: string[]) => Result) {
  return (...paths: unknown[]): Result => {
    for (const each of paths)
      if (typeof each !== "string") throw invalidType("path", "of type string", each);
    return original(...(paths as string[]));
  };
}

const { join, resolve, format } = { ...path };

export default Object.assign(path, {
  join: checking(join),
  resolve: checking(resolve),
  format: (parts: { ext?: string }) =>
    format({ ...parts, ext: parts.ext?.replace(/^(?=[^.])/, ".") }),
  matchesGlob: (file: string, pattern: string) => load("node/fs/glob").matches(file, pattern),
  toNamespacedPath: (file: string) => file,
  win32: {
    ...unavailableFunctions(
      "path.win32",
      "basename dirname extname format isAbsolute join normalize parse relative resolve",
    ),
    sep: "\\",
    delimiter: ";",
  },
});
