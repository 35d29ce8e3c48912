// A cell is a script, so that its names last. This rewrites its module syntax, line for line.
import {
  type Identifier,
  type ImportDeclaration,
  type Literal,
  type ModuleDeclaration,
  parse,
  type Statement,
} from "acorn";

import { defineHidden } from "../lazy";
import { importMeta } from "./compile";
import { syntaxError } from "./sources";

const HELPER = "__cloche_import__";

function checked(namespace: object, specifier: string, names: string[]): object {
  const missing = names.find((name) => !(name in namespace));
  if (missing === undefined) return namespace;
  throw new SyntaxError(
    `The requested module '${specifier}' does not provide an export named '${missing}'`,
  );
}
defineHidden(globalThis, { [HELPER]: { checked, meta: importMeta("/work/[eval]", true) } });

const nameOf = (node: Identifier | Literal) =>
  node.type === "Identifier" ? node.name : String(node.value);

/** In TypeScript, a name that is missing may be a type. */
function importAsConstants({ source, specifiers }: ImportDeclaration, lenient: boolean): string {
  const from = JSON.stringify(source.value);
  const namespace = `await import(${from})`;
  let result = specifiers.length === 0 ? `void (${namespace});` : "";
  for (const specifier of specifiers) {
    let value = namespace;
    if (specifier.type !== "ImportNamespaceSpecifier") {
      const name = JSON.stringify(
        specifier.type === "ImportSpecifier" ? nameOf(specifier.imported) : "default",
      );
      value = `${HELPER}.checked(${namespace}, ${from}, [${lenient ? "" : name}])[${name}]`;
    }
    result += `const ${specifier.local.name} = ${value};`;
  }
  return result;
}

type Edit = [start: number, end: number, replacement: string];

function editFor(node: Statement | ModuleDeclaration, lenient: boolean): Edit[] {
  switch (node.type) {
    case "ImportDeclaration":
      return [[node.start, node.end, importAsConstants(node, lenient)]];
    case "ExportAllDeclaration":
      return [[node.start, node.end, ";"]];
    case "ExportNamedDeclaration":
      return [[node.start, node.declaration?.start ?? node.end, ";"]];
    case "ExportDefaultDeclaration": {
      const { declaration } = node;
      const named = "id" in declaration && declaration.id;
      return [[node.start, declaration.start, named ? ";" : ";0,"]];
    }
    default:
      return [];
  }
}

export function rewriteImports(code: string, name: string, lenient: boolean): string {
  const edits: Edit[] = [];
  let body;
  try {
    body = parse(code, {
      ecmaVersion: "latest",
      allowImportExportEverywhere: true,
      allowAwaitOutsideFunction: true,
      allowReturnOutsideFunction: true,
      onToken({ start, end }) {
        if (code.slice(start, end) === "import" && code.startsWith(".meta", end)) {
          edits.push([start, end + ".meta".length, `${HELPER}.meta`]);
        }
      },
    }).body;
  } catch (error) {
    const { message, loc } = error as Error & { loc?: { line: number; column: number } };
    throw loc
      ? syntaxError(message.replace(/ \(\d+:\d+\)$/, ""), name, loc.line, loc.column + 1)
      : error;
  }
  edits.push(...body.flatMap((node) => editFor(node, lenient)));
  let result = code;
  for (const [start, end, replacement] of edits.sort((a, b) => b[0] - a[0])) {
    result =
      result.slice(0, start) +
      replacement +
      code.slice(start, end).replace(/[^\n]/g, "") +
      result.slice(end);
  }
  return result;
}
