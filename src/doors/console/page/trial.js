// A place to try code, which runs in a fresh sandbox under the key's own policy.
import { post } from "./api.js";
import { badge, button, field, fill, h, heading, messageOf, whileBusy } from "./dom.js";
import { duration } from "./format.js";
import { outcomeParts } from "./outcome.js";

/** It outlasts a visit to another view. */
let draft = 'print("Hello from a sandbox")\nsum(range(101))';

/** @type {(select: HTMLSelectElement, names: string[]) => void} */
function offer(select, names) {
  const chosen = select.value;
  fill(select, ...names.map((name) => h("option", {}, name)));
  if (names.includes(chosen)) select.value = chosen;
}

/** @type {(viewer: Viewer) => View} */
export function trialView(viewer) {
  const [tier, language] = [h("select", { name: "tier" }), h("select", { name: "language" })];
  const offerLanguages = () => offer(language, viewer.tiers[tier.value] ?? []);
  offer(tier, Object.keys(viewer.tiers));
  offerLanguages();
  tier.addEventListener("change", offerLanguages);
  const code = h("textarea", { "aria-label": "Code", rows: "12", spellcheck: "false", autocapitalize: "off" }, draft);
  code.addEventListener("input", () => (draft = code.value));
  const result = h("div", { "aria-live": "polite" });
  let running = new AbortController();
  const stop = Object.assign(button("Stop", () => running.abort()), { hidden: true });
  const start = h("button", { class: "primary", "aria-keyshortcuts": "Control+Enter" }, "Run");

  async function run() {
    running = new AbortController();
    stop.hidden = false;
    fill(result, h("p", { class: "muted" }, "Running…"));
    try {
      const asked = { code: code.value, tier: tier.value, language: language.value };
      /** @type {Outcome} */
      const outcome = await post("run", {}, asked, running.signal);
      const took = h("time", { class: "muted" }, duration(outcome.wall_ms ?? 0));
      const top = h("header", {}, h("strong", {}, "Result"), badge(outcome.status ?? ""), took);
      fill(result, h("div", { class: "card entry" }, top, ...outcomeParts(outcome)));
    } catch (error) {
      fill(result, h("p", { class: "problem" }, messageOf(error)));
    }
    if (document.activeElement === stop) start.focus();
    stop.hidden = true;
  }

  const shortcut = h("span", { class: "muted shortcut" }, "Ctrl+Enter");
  const choices = [field("Tier", tier), field("Language", language), h("div", { class: "actions" }, shortcut, stop, start)];
  const form = h("form", { class: "card trial" }, code, h("div", { class: "choices" }, ...choices));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void whileBusy(start, run);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  const note = h("p", { class: "muted summary" }, "Each run gets a fresh sandbox.");
  return { title: "Try code", element: h("div", { class: "narrow" }, heading("Try code", note), form, result) };
}
