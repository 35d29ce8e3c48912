// TypeScript to JavaScript, line for line. Sucrase is quick and is in the image; the few things that
// it cannot do go to the TypeScript compiler, which takes a while to load.
import { transform } from "sucrase";

import { load } from "../lazy";
import { syntaxError } from "./sources";

const USING = /(?:^|[{;(])\s*(?:await\s+)?using\s+[\w$]+\s*(?:[=:]|of\b)/m;
const DECORATOR = /(?:^|[{;(,])\s*@[\w$.]+[\s(]|^\s*(?:static\s+)?accessor\s+[#\w]/m;
const NAMESPACE = /(?:^|[{};])\s*(?:export\s+)?(?:namespace|module)\s+[\w$.]+\s*\{/m;

const withoutComments = (code: string) => code.replace(/^\s*\/\*[^]*?\*\/|^\s*\/\/.*/gm, "");

/** Gives a syntax error of either transform the place in the user's file. */
function located(name: string, convert: () => string): string {
  try {
    return convert();
  } catch (error) {
    const { message, loc } = error as Error & { loc?: { line: number; column: number } };
    throw loc
      ? syntaxError(message.replace(/ \(\d+:\d+\)$/, ""), name, loc.line, loc.column)
      : error;
  }
}

const compile = (code: string, name: string, keepUnusedImports: boolean) =>
  located(name, () => load("loader/compiler").transpile(code, keepUnusedImports));

/** The code without syntax that the engine lacks, if it seems to have some. */
export function lowerSyntax(code: string, name: string): string | undefined {
  const text = withoutComments(code);
  return USING.test(text) || DECORATOR.test(text) ? compile(code, name, true) : undefined;
}

/** An import that a cell does not use may be for a later cell, so cells keep theirs. */
export function stripTypes(code: string, name: string, keepUnusedImports: boolean): string {
  if (/namespace|module\s|@/.test(code)) {
    const text = withoutComments(code);
    if (NAMESPACE.test(text) || DECORATOR.test(text)) return compile(code, name, keepUnusedImports);
  }
  const options = { disableESTransforms: true, keepUnusedImports };
  return located(name, () => transform(code, { transforms: ["typescript"], ...options }).code);
}
