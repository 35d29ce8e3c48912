// The TypeScript compiler, which takes a while to load. This is bundled apart.
import ts from "typescript";

export function transpile(code: string, keepUnusedImports: boolean): string {
  const compilerOptions = {
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.Preserve,
    verbatimModuleSyntax: keepUnusedImports,
    // The standard's decorators are given a context, and the older kind a descriptor.
    experimentalDecorators: /descriptor/i.test(code),
  };
  return ts.transpileModule(code, { compilerOptions }).outputText;
}
