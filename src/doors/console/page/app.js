// The frame around the views: signing in, the bar, the addresses, and the rounds that refresh.
import { get, login, Refusal } from "./api.js";
import { approvalsView } from "./approvals.js";
import { button, field, fill, h, messageOf, notices, setText, whileBusy } from "./dom.js";
import { sandboxView } from "./sandbox.js";
import { sandboxesView } from "./sandboxes.js";
import { trialView } from "./trial.js";

const LEAST_PAUSE = 2000;
/** A page that is left open takes at most about this part of one of the server's threads. */
const SHARE_OF_TIME = 0.1;

const logo = () => h("img", { src: "console/icon.svg", alt: "", width: "26", height: "26" });

/** @param {string} problem */
function askForKey(problem) {
  const key = h("input", { type: "password", name: "key", autocomplete: "current-password", required: "" });
  const person = h("input", { name: "person", autocomplete: "username", maxlength: "32", placeholder: "Optional" });
  const alert = h("p", { class: "problem", role: "alert" }, problem);
  const form = h(
    "form",
    { class: "card sign-in" },
    h("h1", { class: "brand" }, logo(), "Cloche"),
    h("p", { class: "muted" }, "Sign in with a tenant's key, or with the operator's."),
    field("Key", key),
    field("Your name, for the approvals that you answer", person),
    alert,
    h("button", { class: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    login.set(key.value.trim(), person.value.trim());
    void whileBusy(form, async () => setText(alert, await enter()));
  });
  document.title = "Sign in · Cloche";
  fill(document.body, h("main", {}, form));
  key.focus();
}

/** Returns why it could not, or "". */
async function enter() {
  try {
    showConsole(await get("viewer"));
    return "";
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) return messageOf(error);
    sessionStorage.clear();
    return "The server does not know this key.";
  }
}

function signOut() {
  sessionStorage.clear();
  location.reload();
}

/** @type {(viewer: Viewer) => [string, View]} */
function viewAtAddress(viewer) {
  const [path, query] = location.hash.slice(2).split("?");
  const given = new URLSearchParams(query);
  if (path === "approvals") return ["#/approvals", approvalsView(viewer)];
  if (path === "try") return ["#/try", trialView(viewer)];
  const id = path === "sandbox" && given.get("id");
  return ["#/", id ? sandboxView(viewer, { id, tenant: given.get("tenant") ?? "" }) : sandboxesView(viewer)];
}

/** @param {Viewer} viewer */
function showConsole(viewer) {
  const waiting = h("span", { class: "count" });
  const links = [
    h("a", { href: "#/" }, "Sandboxes"),
    h("a", { href: "#/approvals" }, "Approvals", waiting),
    h("a", { href: "#/try" }, "Try code"),
  ];
  const main = h("main");
  const trouble = h("p", { class: "trouble", role: "alert" });
  const focusHeading = () => main.querySelector("h1")?.focus();
  const who = login.person() ? `${login.person()} (${viewer.name})` : viewer.name;
  const bar = h(
    "div",
    { class: "bar" },
    button("Skip to the content", focusHeading, "skip"),
    h("span", { class: "brand", title: `Version ${viewer.version}` }, logo(), "Cloche"),
    h("nav", { "aria-label": "Console" }, ...links),
    h("span", { class: "who" }, h("span", {}, who), button("Sign out", signOut, "quiet")),
  );
  fill(document.body, h("header", {}, bar), trouble, main, notices);

  /** @type {View} */
  let view;
  let timer = 0;
  let isRefreshing = false;
  let isDueAgain = false;

  async function refresh() {
    clearTimeout(timer);
    isDueAgain = isRefreshing;
    if (isRefreshing) return;
    isRefreshing = true;
    const began = performance.now();
    try {
      /** @type {Inbox} */
      const inbox = await get("approvals");
      setText(waiting, inbox.count ? String(inbox.count) : "");
      // In a tab that is hidden, the title still tells of calls that wait.
      if (!document.hidden) await view.refresh?.(inbox);
      document.title = `${inbox.count ? `(${inbox.count}) ` : ""}${view.title} · Cloche`;
      setText(trouble, inbox.incomplete ? "A replica is away, so the lists lack its sandboxes." : "");
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) signOut();
      setText(trouble, `What you see may be out of date. ${messageOf(error)}`);
    }
    isRefreshing = false;
    const pause = Math.max(LEAST_PAUSE * (document.hidden ? 10 : 1), (performance.now() - began) / SHARE_OF_TIME);
    timer = setTimeout(refresh, isDueAgain ? 0 : Math.min(pause, 60_000));
  }

  function navigate() {
    const [section, next] = viewAtAddress(viewer);
    view = next;
    for (const link of links) link.setAttribute("aria-current", link.hash === section ? "page" : "false");
    fill(main, view.element);
    focusHeading();
    scrollTo(0, 0);
    void refresh();
  }

  addEventListener("hashchange", navigate);
  addEventListener("cloche:refresh", refresh);
  document.addEventListener("visibilitychange", refresh);
  navigate();
}

if (!login.key()) {
  askForKey("");
} else {
  const problem = await enter();
  if (problem) askForKey(problem);
}
