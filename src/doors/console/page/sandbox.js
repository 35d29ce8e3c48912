// One sandbox: what it uses, the call that it waits on, its history and its files.
import { download, get, Refusal, within } from "./api.js";
import { approvalCards } from "./approvals.js";
import { kindOf, moreButton, pauseAndKill, usageGauges } from "./controls.js";
import { badge, button, empty, fill, h, heading, keyedList, setText } from "./dom.js";
import { entryElement } from "./entries.js";
import { fileBrowser, showFile } from "./files.js";
import { titleOf } from "./format.js";

/** How much of a history's end is shown at first. */
const FIRST_BYTES = 2 << 20;
const FIRST_ENTRIES = 200;

/** @type {(viewer: Viewer, place: Place) => {element: HTMLElement, refresh: () => Promise<HistoryPage["subject"]>}} */
function historyPane(viewer, place) {
  let [bytes, most, version] = [FIRST_BYTES, FIRST_ENTRIES, 0];
  /** @type {HistoryPage["subject"]} */
  let subject;
  const [list, nothing] = [h("ol", { class: "stack history" }), h("div")];
  const show = keyedList(
    list,
    (/** @type {Entry} */ entry) => `${entry.number} ${entry.status} ${entry.by}`,
    (entry) => ({ element: entryElement(entry, (path) => showFile(place, path)) }),
  );
  const earlier = moreButton("Show earlier entries", () => ([bytes, most, version] = [bytes * 4, most * 4, 0]));

  async function refresh() {
    /** @type {HistoryPage} */
    const page = await get(...within(place, "history", { bytes, unless: version })).catch((error) => {
      if (error instanceof Refusal && error.status === 404) return { version: 0, whole: true, entries: [] };
      throw error;
    });
    if (!page.entries) return subject;
    ({ version, subject } = page);
    show(page.entries.slice(-most));
    earlier.hidden = Boolean(page.whole) && page.entries.length <= most;
    const why = viewer.keeps_history ? "Each cell, tool call and answer appears here." : "This server keeps no histories.";
    fill(nothing, page.whole && page.entries.length === 0 && empty("No history", why));
    return subject;
  }
  return { element: h("div", {}, earlier, list, nothing), refresh };
}

/** @param {Place} place */
async function downloadHistory(place) {
  /** @type {HistoryPage} */
  const { entries = [] } = await get(...within(place, "history"));
  download(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""), `${place.id}.jsonl`);
}

/** @type {(viewer: Viewer, place: Place) => View} */
export function sandboxView(viewer, place) {
  const [state, controlsPlace, facts] = [h("span"), h("div", { class: "end" }), h("p", { class: "muted facts" })];
  const top = heading(titleOf({ ...place, name: null }), state, controlsPlace);
  const [usage, cards] = [usageGauges(), approvalCards(viewer)];
  const gauges = h("div", { class: "gauges", hidden: "" }, usage.cpu, usage.memory);
  const [past, files] = [historyPane(viewer, place), fileBrowser(place)];
  /** @type {ReturnType<typeof pauseAndKill> | undefined} */
  let controls;

  /** @param {boolean} showsFiles */
  async function choose(showsFiles) {
    [past.element.hidden, files.element.hidden] = [showsFiles, !showsFiles];
    historyTab.setAttribute("aria-pressed", String(!showsFiles));
    filesTab.setAttribute("aria-pressed", String(showsFiles));
    if (showsFiles) await files.open([]);
  }
  const historyTab = button("History", () => choose(false), "tab");
  const filesTab = button("Files", () => choose(true), "tab");
  const tabs = h("div", { class: "tabs" }, historyTab, filesTab, button("Download", () => downloadHistory(place), "quiet"));
  void choose(false);

  const back = h("a", { href: "#/", class: "back" }, "← Sandboxes");
  /** @type {View} */
  const view = {
    title: "Sandbox",
    element: h("div", { class: "narrow" }, back, top, facts, gauges, cards.element, tabs, past.element, files.element),
    async refresh({ approvals }) {
      /** @type {[Listing, HistoryPage["subject"]]} */
      const [{ sandboxes }, subject] = await Promise.all([
        get("sandboxes", { tenant: place.tenant, match: place.id }),
        past.refresh(),
      ]);
      const sandbox = sandboxes.find((each) => each.id === place.id);
      view.title = titleOf(sandbox ?? subject ?? { ...place, name: null });
      setText(/** @type {Element} */ (top.firstElementChild), view.title);
      const now = sandbox?.state ?? (subject ? "ended" : "not found");
      if (state.textContent !== now) fill(state, badge(now));
      const kind = sandbox ? kindOf(sandbox) : subject && `${subject.tier} · ${subject.language}`;
      setText(facts, [viewer.is_operator && place.tenant, kind, place.id].filter(Boolean).join(" · "));
      cards.update(approvals.filter(({ sandbox: of }) => of.id === place.id && of.tenant === place.tenant));
      gauges.hidden = !sandbox?.memory_limit;
      controlsPlace.hidden = filesTab.hidden = !sandbox;
      if (!sandbox) return;
      if (!controls) fill(controlsPlace, (controls = pauseAndKill(sandbox)).element);
      controls.update(sandbox);
      usage.update(sandbox);
    },
  };
  return view;
}
