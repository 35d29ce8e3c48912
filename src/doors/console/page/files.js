// A sandbox's files as they are now: its folders, and a look at one file.
import { download, get, request, within } from "./api.js";
import { button, empty, fill, h, messageOf } from "./dom.js";
import { size, visible } from "./format.js";
import { block, htmlFrame, picture } from "./outcome.js";

const LARGEST_TEXT = 1 << 20;
const LARGEST_FILE = 32 << 20;
const PICTURES = new Map([
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
  ["svg", "image/svg+xml"],
]);

/** @type {(name: string, data: Blob) => Promise<HTMLElement | false>} */
async function preview(name, data) {
  const ending = name.split(".").pop()?.toLowerCase() ?? "";
  const type = PICTURES.get(ending);
  if (type) {
    // A blob's address would give an SVG this page's origin, if it were opened in a tab.
    const reader = new FileReader();
    reader.readAsDataURL(new Blob([data], { type }));
    await new Promise((resolve) => reader.addEventListener("loadend", resolve));
    return picture(String(reader.result), name);
  }
  const text = data.size > LARGEST_TEXT ? "" : await data.text();
  if (!text || text.includes("\0")) return h("p", { class: "muted" }, data.size ? "Download it to see it." : "It is empty.");
  return ending === "html" || ending === "htm" ? htmlFrame(text) : block(text, "code");
}

/** @type {(place: Place, path: string) => Promise<void>} */
export async function showFile(place, path) {
  const response = await request(...within(place, "file", { path }));
  if (Number(response.headers.get("Content-Length") ?? Infinity) > LARGEST_FILE) {
    await response.body?.cancel();
    throw new Error(`The console reads files of up to ${size(LARGEST_FILE)}. An SDK can download this one.`);
  }
  const data = await response.blob();
  const name = path.split("/").pop() ?? path;
  const dialog = h("dialog", { class: "file", "aria-label": visible(path) });
  const choices = [button("Download", () => download(data, name)), button("Close", () => dialog.close())];
  const facts = h("span", { class: "muted" }, `${size(data.size)}, as it is now`);
  const top = h("header", {}, h("h2", {}, visible(path)), facts, h("div", { class: "actions" }, ...choices));
  fill(dialog, top, await preview(name, data));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Place} place */
export function fileBrowser(place) {
  const element = h("div", { tabindex: "-1" });

  /** @param {string[]} folders */
  async function open(folders) {
    /** @param {string[]} to */
    const enter = (to) => open(to).then(() => element.focus());
    const steps = ["Working folder", ...folders].flatMap((name, depth) => [
      depth > 0 && " / ",
      depth === folders.length ? visible(name) : button(visible(name), () => enter(folders.slice(0, depth)), "link"),
    ]);
    const trail = h("p", { class: "trail" }, ...steps);
    try {
      /** @type {Folder} */
      const { files, count } = await get(...within(place, "files", { path: folders.join("/") }));
      files.sort((a, b) => Number(b.type === "directory") - Number(a.type === "directory") || a.name.localeCompare(b.name));
      const items = files.map(({ name, type, size: bytes }) => {
        const path = [...folders, name];
        if (type === "directory") return h("li", {}, button(`${visible(name)}/`, () => enter(path), "link"));
        const link = button(visible(name), () => showFile(place, path.join("/")), "link");
        return h("li", {}, link, h("span", { class: "muted" }, size(bytes)));
      });
      fill(
        element,
        trail,
        count ? h("ul", { class: "card folder" }, ...items) : empty("This folder is empty"),
        count > files.length && h("p", { class: "muted" }, `It has ${count - files.length} more.`),
      );
    } catch (error) {
      fill(element, trail, empty("The files cannot be read", messageOf(error)));
    }
  }
  return { element, open };
}
