// `console.table`.
import { getStringWidth, inspect } from "./inspect";

type Columns = [title: string, cells: (string | undefined)[]][];

const isObject = (value: unknown): value is Record<string, unknown> => Object(value) === value;

function cell(value: unknown): string {
  const crowded =
    typeof value === "object" && value && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: crowded ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

function iterationColumns(data: Iterable<unknown>, pairs: boolean): Columns {
  const items = [...data];
  const index: Columns[0] = ["(iteration index)", items.map((_, at) => cell(at))];
  if (!pairs) return [index, ["Values", items.map(cell)]];
  const side = (at: number) => items.map((item) => cell((item as unknown[])[at]));
  return [index, ["Key", side(0)], ["Values", side(1)]];
}

function propertyColumns(data: object, wanted: string[] | undefined): Columns {
  // An object, not a Map, because titles that are indices come first.
  const columns = Object.create(null) as Record<string, (string | undefined)[] | undefined>;
  const primitives: string[] = [];
  for (const [row, item] of (Object.values(data) as unknown[]).entries()) {
    if (!isObject(item) && !wanted) primitives[row] = cell(item);
    for (const key of wanted ?? (isObject(item) ? Object.keys(item) : [])) {
      (columns[key] ??= [])[row] =
        isObject(item) && Object.hasOwn(item, key) ? cell(item[key]) : "";
    }
  }
  const values: Columns = primitives.length > 0 ? [["Values", primitives]] : [];
  return [["(index)", Object.keys(data)], ...(Object.entries(columns) as Columns), ...values];
}

export function renderTable(data: object, wanted: string[] | undefined): string {
  const kind = native.classOf(data);
  const columns = /^(Map|Set)\b/.test(kind)
    ? iterationColumns(data as Iterable<unknown>, kind === "Map")
    : propertyColumns(data, wanted);
  const widths = columns.map(([title, cells]) =>
    cells.reduce((most, text) => Math.max(most, getStringWidth(text ?? "")), getStringWidth(title)),
  );
  const line = (texts: string[]) =>
    `│ ${texts.map((text, at) => text + " ".repeat(widths[at] - getStringWidth(text))).join(" │ ")} │`;
  const rule = (joints: string) =>
    joints[0] + widths.map((width) => "─".repeat(width + 2)).join(joints[1]) + joints[2];
  return [
    rule("┌┬┐"),
    line(columns.map(([title]) => title)),
    rule("├┼┤"),
    ...columns[0][1].map((_, row) => line(columns.map(([, cells]) => cells[row] ?? ""))),
    rule("└┴┘"),
  ].join("\n");
}
