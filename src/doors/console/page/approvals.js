// The inbox of tool calls that wait for a person's answer.
import { linkTo, login, post, refreshNow, within } from "./api.js";
import { badge, button, empty, field, fill, h, heading, whileBusy } from "./dom.js";
import { titleOf, visible } from "./format.js";

/** A name is exact text too, and needs its quotes only if it is no plain word.
 * @param {string} name */
const plainName = (name) => /^"([A-Za-z_]\w*)"$/.exec(name)?.[1] ?? name;

/** @type {(viewer: Viewer, approval: Approval) => {element: HTMLElement, setWaiting: (waits: boolean) => void}} */
function approvalCard(viewer, { call, tool, arguments: given, others, sandbox }) {
  const reason = h("input", { maxlength: "250", placeholder: "Optional" });
  const outcome = h("p", { class: "answered", tabindex: "-1", hidden: "" });
  const form = h("div", { class: "answer" });
  let isAnswered = false;

  /** @param {boolean} approve */
  async function send(approve) {
    await post(...within(sandbox, "answer"), { call, approve, reason: reason.value, by: login.person() });
    isAnswered = true;
    [form.hidden, outcome.hidden] = [true, false];
    fill(outcome, badge(approve ? "approved" : "refused"), " The call goes on when its program resumes it.");
    outcome.focus();
    refreshNow();
  }
  const choices = [
    button("Refuse", () => whileBusy(form, () => send(false)), "danger"),
    button("Approve", () => whileBusy(form, () => send(true)), "primary"),
  ];
  form.append(field("Reason, which the code gets with a refusal", reason), h("div", { class: "actions" }, ...choices));

  const rows = given.flatMap(([name, value]) => [h("dt", {}, plainName(name)), h("dd", {}, value)]);
  const owner = viewer.is_operator && sandbox.tenant ? ` of ${sandbox.tenant}` : "";
  const element = h(
    "article",
    { class: "card approval", "aria-label": `Call to ${visible(tool)}` },
    h(
      "header",
      {},
      h("h2", {}, visible(tool)),
      h("span", { class: "muted" }, "from ", h("a", { href: linkTo(sandbox) }, titleOf(sandbox)), owner),
    ),
    rows.length ? h("dl", {}, ...rows) : h("p", { class: "muted" }, "It has no arguments."),
    others > 0 && h("p", { class: "muted" }, `Calls of the same cell that will ask next: ${others}.`),
    form,
    outcome,
  );
  return {
    element,
    setWaiting(waits) {
      if (isAnswered) return;
      [form.hidden, outcome.hidden] = [!waits, waits];
      fill(outcome, "This call no longer waits for an answer.");
    },
  };
}

/**
 * Cards are only ever added at the end, and stay once they are answered. Otherwise a click that was
 * meant for one call could land on another that had just taken its place.
 * @param {Viewer} viewer
 */
export function approvalCards(viewer) {
  const element = h("div", { class: "stack" });
  /** @type {Map<string, ReturnType<typeof approvalCard>>} */
  const cards = new Map();
  // The copies of a paused session share the id of its call.
  const keyOf = (/** @type {Approval} */ each) => JSON.stringify([each.sandbox.tenant, each.sandbox.id, each.call]);
  /** @param {Approval[]} approvals */
  function update(approvals) {
    for (const each of approvals.filter((approval) => !cards.has(keyOf(approval)))) {
      const card = approvalCard(viewer, each);
      cards.set(keyOf(each), card);
      element.append(card.element);
    }
    const waiting = new Set(approvals.map(keyOf));
    for (const [key, card] of cards) card.setWaiting(waiting.has(key));
  }
  return { element, update };
}

/** @type {(viewer: Viewer) => View} */
export function approvalsView(viewer) {
  const [cards, rest] = [approvalCards(viewer), h("div")];
  return {
    title: "Approvals",
    element: h("div", { class: "narrow" }, heading("Approvals"), cards.element, rest),
    async refresh({ approvals, count }) {
      cards.update(approvals);
      const unseen = count - approvals.length;
      fill(
        rest,
        unseen > 0 && h("p", { class: "muted" }, `${unseen} more appear as you answer these.`),
        !cards.element.firstChild && empty("Nothing waits", "A call to a tool that needs approval appears here."),
      );
    },
  };
}
