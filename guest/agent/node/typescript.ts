// TypeScript to JavaScript. This is bundled apart, and loaded on first use.
import { transform } from "sucrase";

import type * as Compiler from "./compiler";

/** Sucrase keeps every line in its place, but knows neither namespaces nor decorators. */
const NEEDS_COMPILER = /^\s*(?:(?:export\s+)?namespace\s+[\w$.]+\s*\{|@[\w$.]+(?:\(|\s*$|\s+[\w$]+\s*[(:=]))/m;

/** It also puts parameter properties after the other fields, where Node has them first. */
const PARAMETER_PROPERTY = /\bconstructor\s*\([^{]*?\b(?:public|private|protected|readonly)\s/;

/** A cell keeps the imports that it does not use, since a later cell may. */
export function stripTypes(code: string, isCell: boolean): string {
  const text = code.replace(/\/\*[^]*?\*\//g, "");
  if (NEEDS_COMPILER.test(text) || PARAMETER_PROPERTY.test(text)) {
    return (module.require("./compiler.cjs") as typeof Compiler).transpile(code, isCell);
  }
  return transform(code, { transforms: ["typescript"], disableESTransforms: true, keepUnusedImports: isCell }).code;
}
