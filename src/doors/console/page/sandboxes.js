// The list of sandboxes, and below it those that have ended and left a history.
import { get, linkTo, refreshNow } from "./api.js";
import { kindOf, moreButton, pauseAndKill, usageGauges } from "./controls.js";
import { badge, empty, fill, h, heading, keyedList, setText } from "./dom.js";
import { ago, titleOf } from "./format.js";

const PAGE = 100;
/** Finding the histories reads the disk, so it is done less often than a round. */
const BETWEEN_HISTORIES = 30_000;

/** @type {(viewer: Viewer, subject: Subject, kind: string) => HTMLElement} */
function nameCell(viewer, subject, kind) {
  const owner = viewer.is_operator && subject.tenant ? `${subject.tenant} · ` : "";
  const link = h("a", { href: linkTo(subject), class: subject.name ? "" : "id" }, titleOf(subject));
  return h("th", { scope: "row" }, link, h("div", { class: "muted" }, owner + kind));
}

/** @type {(viewer: Viewer, sandbox: Sandbox) => {element: Element, update: (latest: Sandbox) => void}} */
function row(viewer, sandbox) {
  const [state, age] = [h("td", { class: "state" }), h("td", { class: "age muted" })];
  const [usage, controls] = [usageGauges(), pauseAndKill(sandbox)];
  const figures = [usage.cpu, usage.memory].map((each) => h("td", { class: "use" }, each));
  const last = h("td", { class: "controls" }, controls.element);
  return {
    element: h("tr", {}, nameCell(viewer, sandbox, kindOf(sandbox)), state, ...figures, age, last),
    update(latest) {
      if (state.textContent !== latest.state) fill(state, badge(latest.state));
      setText(age, ago(latest.created));
      usage.update(latest);
      controls.update(latest);
    },
  };
}

/** @type {(viewer: Viewer, ended: Ended) => {element: Element, update: (latest: Ended) => void}} */
function endedRow(viewer, ended) {
  const age = h("td", { class: "last muted" });
  const element = h("tr", {}, nameCell(viewer, ended, `${ended.tier} · ${ended.language}`), age);
  return { element, update: (latest) => setText(age, ago(latest.updated)) };
}

/** @type {(names: string[], body: HTMLElement) => HTMLElement} */
function table(names, body) {
  const head = h("thead", {}, h("tr", {}, ...names.map((name) => h("th", { scope: "col" }, name))));
  return h("div", { class: "card", hidden: "" }, h("table", { class: "list" }, head, body));
}

/** @type {(viewer: Viewer) => View} */
export function sandboxesView(viewer) {
  let [limit, endedLimit, endedAt, endedFor] = [PAGE, PAGE / 5, -Infinity, ""];
  const search = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the sandboxes" });
  search.addEventListener("input", refreshNow);
  const summary = h("p", { class: "muted summary" });
  const [body, endedBody, nothing] = [h("tbody"), h("tbody"), h("div")];
  const keyOf = (/** @type {Subject} */ each) => JSON.stringify([each.tenant, each.id, each.name]);
  const showRows = keyedList(body, keyOf, (/** @type {Sandbox} */ each) => row(viewer, each));
  const showEnded = keyedList(endedBody, keyOf, (/** @type {Ended} */ each) => endedRow(viewer, each));
  const list = table(["Sandbox", "State", "CPU", "Memory", "Started", "Actions"], body);
  const endedList = table(["Sandbox", "Last active"], endedBody);
  const more = moreButton("Show more", () => (limit += PAGE));
  const moreEnded = moreButton("Show more", () => (endedLimit += PAGE));
  const ended = h("section", { hidden: "" }, h("h2", {}, "Ended"), endedList, moreEnded);

  async function refresh() {
    const match = search.value.trim();
    /** @type {Listing} */
    const { sandboxes, counts } = await get("sandboxes", { limit, match });
    const total = counts.running + counts.waiting + counts.paused;
    showRows(sandboxes);
    setText(summary, `${counts.running} running · ${counts.waiting} waiting · ${counts.paused} paused`);
    list.hidden = total === 0;
    more.hidden = sandboxes.length === total;
    const advice = match ? "Try another name, id, tenant, tier or state." : "Each one that a client opens appears here.";
    fill(nothing, total === 0 && empty(match ? "No sandbox matches" : "No sandboxes", advice));

    const wanted = JSON.stringify([match, total, endedLimit]);
    if (wanted === endedFor && performance.now() - endedAt < BETWEEN_HISTORIES) return;
    /** @type {{histories: Ended[]}} */
    const { histories } = await get("histories", { limit: endedLimit, match });
    [endedAt, endedFor] = [performance.now(), wanted];
    showEnded(histories);
    ended.hidden = endedList.hidden = histories.length === 0;
    moreEnded.hidden = histories.length < endedLimit;
  }

  const element = h("div", {}, heading("Sandboxes", summary, search), list, nothing, more, ended);
  return { title: "Sandboxes", element, refresh };
}
