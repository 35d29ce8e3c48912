// The TypeScript compiler, for namespaces, decorators and `using`. The jail's Node kernel shares it.
import { decode } from "@jridgewell/sourcemap-codec";
import ts from "typescript";

/** Marks the end of a line that must stay one. It is a noncharacter, so no source has it. */
const KEPT = "\uFFFF";

function markLiteralBreaks(code: string): string {
  const file = ts.createSourceFile("", code, ts.ScriptTarget.Latest);
  let result = "";
  let done = 0;
  const visit = (node: ts.Node): void => {
    if (ts.isTemplateLiteralToken(node) || ts.isStringLiteral(node)) {
      const start = node.getStart(file);
      result += code.slice(done, start) + code.slice(start, node.end).replaceAll("\n", `${KEPT}\n`);
      done = node.end;
    }
    ts.forEachChild(node, visit);
  };
  visit(file);
  return result + code.slice(done);
}

/** Joins and spreads the compiler's lines, so that each is where its source was. */
function onSourceLines(code: string, map: string): string {
  const mappings = decode((JSON.parse(map) as { mappings: string }).mappings);
  let result = "";
  let line = 0;
  let inLiteral = false;
  for (const [index, text] of markLiteralBreaks(code).split("\n").entries()) {
    const wanted: number = inLiteral
      ? line + 1
      : Math.max(line, mappings.at(index)?.at(0)?.[2] ?? 0);
    result += ("\n".repeat(wanted - line) || " ") + text.replace(KEPT, "");
    line = wanted;
    inLiteral = text.endsWith(KEPT);
  }
  return result;
}

/** Keeps each line in its place. Like sucrase's, a syntax error has its position in `loc`. */
export function transpile(code: string, keepUnusedImports: boolean): string {
  const {
    outputText,
    sourceMapText = "",
    diagnostics = [],
  } = ts.transpileModule(code, {
    reportDiagnostics: true,
    compilerOptions: {
      target: ts.ScriptTarget.ES2022,
      module: ts.ModuleKind.Preserve,
      newLine: ts.NewLineKind.LineFeed,
      sourceMap: true,
      removeComments: true,
      verbatimModuleSyntax: keepUnusedImports,
      // Decorators written for the older proposal take a target and a key, not a context.
      experimentalDecorators: /\b(PropertyDescriptor|propertyKey|descriptor)\b/.test(code),
    },
  });
  for (const { file, start, messageText } of diagnostics) {
    if (!file || start === undefined) continue;
    const { line, character } = file.getLineAndCharacterOfPosition(start);
    const error = new SyntaxError(ts.flattenDiagnosticMessageText(messageText, " "));
    throw Object.assign(error, { loc: { line: line + 1, column: character + 1 } });
  }
  return onSourceLines(outputText.replace(/\/\/# sourceMappingURL=.*$/, ""), sourceMapText);
}
