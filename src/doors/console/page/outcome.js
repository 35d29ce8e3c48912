// What a cell has put out: its text, its errors, and its displays.
import { h } from "./dom.js";
import { visible } from "./format.js";

const TALLEST_FRAME = 480;

/** @type {(text: string | null | undefined, kind: string, label?: string) => HTMLElement | false} */
export function block(text, kind, label = "") {
  if (!text) return false;
  return h("pre", label ? { class: kind, "data-label": label } : { class: kind }, visible(text).replace(/\n$/, ""));
}

/** @type {WeakMap<MessageEventSource, HTMLIFrameElement>} */
const frames = new WeakMap();
addEventListener("message", ({ source, data }) => {
  const frame = source && frames.get(source);
  if (frame && typeof data === "number") frame.style.height = `${Math.min(Math.max(data, 24), TALLEST_FRAME)}px`;
});

/** A guest's HTML is shown nowhere but in such a frame.
 * @param {string} html */
export function htmlFrame(html) {
  const frame = h("iframe", { sandbox: "allow-scripts", src: "console/frame.html", title: "HTML from the sandbox" });
  frame.loading = "lazy";
  frame.addEventListener("load", () => {
    if (!frame.contentWindow) return;
    frames.set(frame.contentWindow, frame);
    frame.contentWindow.postMessage(html, "*");
  });
  return h("figure", { class: "framed" }, h("figcaption", {}, "HTML from the sandbox"), frame);
}

/** As an image, an SVG runs no script and loads nothing.
 * @type {(src: string, alt: string) => HTMLElement} */
export const picture = (src, alt) => h("figure", {}, h("img", { src, alt }));

/** @param {Record<string, unknown>} bundle */
function display(bundle) {
  /** @param {string} type */
  const form = (type) => (typeof bundle[type] === "string" ? bundle[type] : "");
  const alt = form("text/plain").slice(0, 200) || "A picture from the sandbox";
  const raster = ["image/png", "image/jpeg", "image/gif", "image/webp"].find(form);
  if (raster) return picture(`data:${raster};base64,${form(raster)}`, alt);
  if (form("image/svg+xml")) return picture(`data:image/svg+xml,${encodeURIComponent(form("image/svg+xml"))}`, alt);
  if (form("text/html")) return htmlFrame(form("text/html"));
  return block(form("text/markdown") || form("text/plain") || JSON.stringify(bundle), "output");
}

/** @param {Outcome} outcome */
export function outcomeParts({ stdout, stderr, text, displays = [], error, hint, truncated }) {
  const isDisplayed = displays.some((bundle) => bundle["text/plain"] === text);
  return [
    block(stdout, "output"),
    block(stderr, "output stderr"),
    ...displays.map(display),
    !isDisplayed && block(text, "output", "Value"),
    error && block(error.traceback || `${error.name}: ${error.message}`, "output error"),
    block(hint, "output", "Hint"),
    truncated && h("p", { class: "note muted" }, "Some of this was too large to keep."),
  ];
}
