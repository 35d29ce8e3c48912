// Builds the page from nodes. Text only ever becomes a text node, and never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/** @type {(element: Element, ...children: Child[]) => void} */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** Leaves a text that has not changed alone, so that it stays selected.
 * @type {(element: Element, text: string) => void} */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(label: string, act: () => unknown, kind?: string) => HTMLButtonElement} */
export function button(label, act, kind = "") {
  const element = h("button", { type: "button", class: kind }, label);
  element.addEventListener("click", () => void whileBusy(element, act));
  return element;
}

/** Runs `act` unless `element` is busy, and shows what it throws. A disabled one would lose the focus.
 * @type {(element: Element, act: () => unknown) => Promise<void>} */
export async function whileBusy(element, act) {
  if (element.getAttribute("aria-busy")) return;
  element.setAttribute("aria-busy", "true");
  try {
    await act();
  } catch (error) {
    tell(messageOf(error));
  } finally {
    element.removeAttribute("aria-busy");
  }
}

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

export const notices = h("div", { class: "notices", role: "status" });

/** @param {string} text */
export function tell(text) {
  const notice = h("p", {}, text);
  fill(notices, notice);
  setTimeout(() => notice.remove(), 7000);
}

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/** @type {(title: string, ...rest: Child[]) => HTMLElement} */
export const empty = (title, ...rest) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...rest));

/** @type {(title: string, ...rest: Child[]) => HTMLElement} */
export const heading = (title, ...rest) => h("div", { class: "heading" }, h("h1", { tabindex: "-1" }, title), ...rest);

/** @type {(state: string) => HTMLElement} */
export const badge = (state) => h("span", { class: "badge", "data-state": state }, state.replaceAll("_", " "));

/** Asks in a dialog, whose safe choice has the focus.
 * @type {(title: string, text: string, action: string) => Promise<boolean>} */
export function confirmed(title, text, action) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), h("p", {}, text));
  const choices = [button("Cancel", () => dialog.close()), button(action, () => dialog.close("yes"), "danger solid")];
  dialog.append(h("div", { class: "actions" }, ...choices));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/**
 * Returns a function that makes `parent` show some items. An item's element stays for as long as
 * its key does, so that a refresh takes away no focus, no selection and nothing that was typed.
 * @template Item
 * @param {Element} parent
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => {element: Element, update?: (item: Item) => void}} make
 */
export function keyedList(parent, keyOf, make) {
  /** @type {Map<string, ReturnType<typeof make>>} */
  let shown = new Map();
  return (/** @type {Item[]} */ items) => {
    const next = new Map(items.map((item) => [keyOf(item), shown.get(keyOf(item)) ?? make(item)]));
    for (const [key, old] of shown) if (!next.has(key)) old.element.remove();
    for (const item of items) next.get(keyOf(item))?.update?.(item);
    const focused = document.activeElement;
    let place = parent.firstElementChild;
    for (const { element } of next.values()) {
      if (element === place) place = place.nextElementSibling;
      else parent.insertBefore(element, place);
    }
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
    shown = next;
  };
}
