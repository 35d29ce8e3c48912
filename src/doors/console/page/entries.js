// One entry of a history.
import { badge, button, h } from "./dom.js";
import { clock, duration, size, visible } from "./format.js";
import { block, outcomeParts } from "./outcome.js";

/** @type {Record<string, string>} */
const KINDS = {
  cell: "Cell",
  command: "Command",
  process: "Process",
  resume: "Resumed",
  tool: "Tool",
  http: "Request",
  approval: "Approval",
  gap: "Gap",
};

/** @param {Entry} entry */
function subjectOf(entry) {
  if (entry.kind === "http") return `${entry.method} ${entry.url}`;
  return entry.kind === "gap" ? `${entry.records} records could not be written` : entry.tool;
}

/** @param {Entry} entry */
function stateOf(entry) {
  if (entry.kind === "approval") return badge(entry.approved ? "approved" : "refused");
  if (!entry.status_code) return entry.status ? badge(entry.status) : null;
  return h("span", { class: "badge", "data-state": entry.status_code < 400 ? "ok" : "error" }, `${entry.status_code}`);
}

/** @type {(files: NonNullable<Entry["files"]>, open: (path: string) => unknown) => HTMLElement} */
function changedFiles(files, open) {
  const items = files.map(({ path, change, size: bytes }) => {
    const isGone = change === "removed";
    const name = isGone ? h("s", {}, visible(path)) : button(visible(path), () => open(path), "link");
    return h("li", {}, name, h("span", { class: "muted" }, isGone ? " removed" : ` ${change}, ${size(bytes)}`));
  });
  return h("ul", { class: "note changes", "aria-label": "Changed files" }, ...items);
}

/** @type {(entry: Entry, openFile: (path: string) => unknown) => HTMLElement} */
export function entryElement(entry, openFile) {
  const subject = subjectOf(entry);
  const took = entry.wall_ms === undefined ? "" : `${duration(entry.wall_ms)} · `;
  const answerer = `By ${visible(entry.by ?? "somebody")}, through ${entry.through}`;
  return h(
    "li",
    { class: "card entry", "data-kind": entry.kind },
    h(
      "header",
      {},
      h("strong", {}, KINDS[entry.kind] ?? entry.kind),
      subject && h("code", {}, visible(subject)),
      stateOf(entry),
      h("time", { class: "muted", datetime: entry.time, title: entry.time }, took + clock(entry.time)),
    ),
    block(entry.code, "code"),
    block(entry.inputs_text, "output", "Inputs"),
    block(entry.arguments_text, "output", "Arguments"),
    block(entry.result_text, "output", "Result"),
    ...outcomeParts(entry),
    entry.kind === "approval" && h("p", { class: "note" }, answerer, entry.reason ? `: ${visible(entry.reason)}` : "."),
    entry.pending && h("p", { class: "note" }, "It paused for approval of ", h("code", {}, visible(entry.pending.tool)), "."),
    entry.files?.length ? changedFiles(entry.files, openFile) : null,
  );
}
