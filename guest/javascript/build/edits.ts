// The few changes to packages. The build fails if a new version no longer has the text.
import * as fs from "node:fs";

import type { Plugin } from "esbuild";

const EDITS: [file: RegExp, changes: [from: string, to: string][]][] = [
  [
    /node-inspect-extracted.dist/,
    [
      // The port guesses at what only an engine knows; ours can tell it.
      ["=n(727)", '=native.unit("node/inspect-bindings").default'],
      ["=n(499)", '=native.unit("node/types").default'],
      // Our URL prints itself.
      ["t.exports=URL", "t.exports=class{}"],
      // Node 24 prints a proxy as its target.
      ["if(0!==s)for(let e=0;e<s;e++)u=", "if(false)u="],
    ],
  ],
  [
    /assert.build.assert.js/,
    // An error of the wrong kind fails the assertion; it used to be thrown again.
    [
      [
        "    throw actual;",
        "    throw AssertionError.forWrongError(actual, error, message, stackStartFn.name);",
      ],
    ],
  ],
  [/intl-datetimeformat.index/, [['"Invalid time"', '"Invalid time value"']]],
  [
    /sucrase.dist.esm.transformers.RootTransformer/,
    [
      // Parameter properties come before the other fields, as with Node and the compiler.
      [
        '    if (this.isReactHotLoaderTransformEnabled) {\n      this.tokens.appendCode(\n        "__reactstandin__',
        'this.tokens.appendCode(constructorInitializerStatements.map((each) => each.split(" = ")[1] + ";").join(""));\n$&',
      ],
    ],
  ],
];

export const edits: Plugin = {
  name: "edits",
  setup(build) {
    for (const [filter, changes] of EDITS) {
      build.onLoad({ filter }, ({ path }) => {
        let contents = fs.readFileSync(path, "utf8");
        for (const [from, to] of changes) {
          if (!contents.includes(from)) throw new Error(`${path} no longer has ${from}`);
          contents = contents.replaceAll(from, to);
        }
        return { contents };
      });
    }
  },
};
