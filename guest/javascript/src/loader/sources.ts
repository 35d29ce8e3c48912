// The text of what has been run, for error messages.

interface Source {
  written: string;
  /** What the engine was given: the same lines, but perhaps not the same columns. */
  compiled: string;
}

const sources = new Map<string, Source>();

function cellNumber(name: string): number {
  return name.startsWith("<cell-") ? parseInt(name.slice(6)) : 0;
}

export function rememberSource(name: string, written: string, compiled: string): void {
  sources.set(name, { written, compiled });
  const cell = cellNumber(name);
  if (cell > native.cellsKept) sources.delete(`<cell-${String(cell - native.cellsKept)}>`);
}

function find(name: string): Source | undefined {
  const cell = cellNumber(name);
  if (sources.has(name) || cell === 0) return sources.get(name);
  const kept = cell > native.cellCount() - native.cellsKept;
  const text = native.cellSources[(cell - 1) % native.cellsKept];
  return kept ? { written: text, compiled: text } : undefined;
}

function lineOf(text: string, line: number): string {
  let start = 0;
  for (let at = 1; at < line; at++) {
    start = text.indexOf("\n", start) + 1;
    if (start === 0) return "";
  }
  const end = text.indexOf("\n", start);
  return text.slice(start, end < 0 ? undefined : end).trimEnd();
}

/** Empty if it is not known. Lines count from 1. */
export function sourceLine(name: string, line: number): Source {
  const { written = "", compiled = "" } = find(name) ?? {};
  return { written: lineOf(written, line), compiled: lineOf(compiled, line) };
}

/** A SyntaxError that points at the user's line, as the engine's own do. */
export function syntaxError(message: string, name: string, line: number, column: number): Error {
  const error = new SyntaxError(message);
  error.stack = `SyntaxError: ${message}\n    at ${name}:${String(line)}:${String(column)}`;
  return error;
}
