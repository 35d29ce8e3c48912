// What the list and a sandbox's own page both show of it: its use, and pause and kill.
import { post, refreshNow, within } from "./api.js";
import { button, confirmed, h, setText, tell } from "./dom.js";
import { duration, size, titleOf } from "./format.js";

/** @type {Record<string, string>} */
const DOORS = { sdk: "SDK", mcp: "MCP", e2b: "E2B", langsmith: "LangSmith" };

/** @param {Sandbox} sandbox */
export const kindOf = (sandbox) => [sandbox.tier, sandbox.language, DOORS[sandbox.door] ?? sandbox.door].join(" · ");

/** A server samples E2B's and LangSmith's sandboxes only every 5 seconds.
 * @param {Sandbox} sandbox */
const windowOf = (sandbox) => (sandbox.door === "sdk" || sandbox.door === "mcp" ? 1500 : 9500);

/** It is hidden until there is more.
 * @type {(label: string, widen: () => void) => HTMLElement} */
export function moreButton(label, widen) {
  function widenAndRefresh() {
    widen();
    refreshNow();
  }
  return Object.assign(button(label, widenAndRefresh, "more"), { hidden: true });
}

/** @param {string} label */
function gauge(label) {
  const [figure, detail, level] = [h("span"), h("span", { class: "muted" }), h("span")];
  const track = h("span", { class: "track", "aria-hidden": "true" }, level);
  const element = h("div", { class: "gauge", "data-label": label }, h("span", {}, figure, " ", detail), track);
  /** @type {(text: string, note: string, share: number) => void} */
  const show = (text, note, share) => {
    setText(figure, text);
    setText(detail, note);
    level.style.width = `${Math.min(share, 1) * 100}%`;
    element.classList.toggle("unused", !text);
  };
  return { element, show };
}

export function usageGauges() {
  const [cpu, memory] = [gauge("CPU"), gauge("Memory")];
  /** @type {{time: number, cpu: number}[]} */
  const samples = [];
  /** @param {Sandbox} sandbox */
  function update(sandbox) {
    if (!sandbox.memory_limit) {
      samples.length = 0;
      for (const each of [cpu, memory]) each.show("", "", 0);
      return;
    }
    const now = { time: performance.now(), cpu: sandbox.cpu_ms };
    while (now.time - (samples[1]?.time ?? now.time) > windowOf(sandbox)) samples.shift();
    const [first] = samples;
    samples.push(now);
    const share = first ? Math.max(now.cpu - first.cpu, 0) / Math.max(now.time - first.time, 1000) : 0;
    cpu.show(first ? `${Math.round(share * 100)}%` : "–", `· ${duration(sandbox.cpu_ms)} in all`, share);
    memory.show(size(sandbox.memory), `of ${size(sandbox.memory_limit)}`, sandbox.memory / sandbox.memory_limit);
  }
  return { cpu: cpu.element, memory: memory.element, update };
}

/** @param {Sandbox} sandbox */
export function pauseAndKill(sandbox) {
  const title = titleOf(sandbox);
  const pause = button("Pause", async () => {
    await post(...within(sandbox, "pause"));
    tell(`${title} is saved. Its program can go on with it.`);
    refreshNow();
  });
  async function askAndKill() {
    const warning = "Its processes end, and its variables and files are deleted. Its history stays.";
    if (!(await confirmed(`Kill ${title}?`, warning, "Kill"))) return;
    await post(...within(sandbox, "kill"));
    tell(`${title} has been killed.`);
    refreshNow();
  }
  const kill = button("Kill", askAndKill, "danger");
  pause.setAttribute("aria-label", `Pause ${title}`);
  kill.setAttribute("aria-label", `Kill ${title}`);
  return {
    element: h("div", { class: "actions" }, pause, kill),
    update(/** @type {Sandbox} */ latest) {
      if (!latest.memory_limit && document.activeElement === pause) kill.focus();
      pause.hidden = !latest.memory_limit;
    },
  };
}
