// Figures and times, as a person reads them.

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 3);
  const figure = bytes / 1024 ** power;
  return `${power > 0 && figure < 10 ? Number(figure.toFixed(1)) : Math.round(figure)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  if (millis < 1000) return `${millis < 10 ? Number(millis.toFixed(1)) : Math.round(millis)} ms`;
  return millis < 120_000 ? `${(millis / 1000).toFixed(1)} s` : `${Math.round(millis / 60_000)} min`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

/** With its day, unless that is today.
 * @param {string} time */
export function clock(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

/** A guest's text without terminal colours, and with escapes for what would hide or reorder text.
 * @param {string} text */
export function visible(text) {
  return (
    text
      // eslint-disable-next-line no-control-regex
      .replace(/\x1b\[[0-9;]*m|\r(?=\n)/g, "")
      .replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu, (found) => {
        return `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
      })
  );
}

/** @param {Pick<Subject, "id" | "name">} subject */
export const titleOf = (subject) => visible(subject.name || subject.id.slice(0, 12));
