// Requests to the console's API. The key is kept for this tab alone, and goes in no cookie or address.

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const login = {
  key: () => sessionStorage.getItem("key") ?? "",
  person: () => sessionStorage.getItem("person") ?? "",
  /** @param {string} key @param {string} person */
  set(key, person) {
    sessionStorage.setItem("key", key);
    sessionStorage.setItem("person", person);
  },
};

/** @typedef {Record<string, string | number>} Query */

/** @type {(path: string, query?: Query, init?: RequestInit) => Promise<Response>} */
export async function request(path, query = {}, init = {}) {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const headers = { Authorization: `Bearer ${login.key()}`, "Content-Type": "application/json" };
  const response = await fetch(`console/api/${path}?${search}`, { ...init, headers }).catch(() => {
    throw new Refusal(0, init.signal?.aborted ? "Stopped." : "The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.message ?? `The server answered ${response.status}.`);
}

/** @type {<Answer>(path: string, query?: Query) => Promise<Answer>} */
export const get = async (path, query) => (await request(path, query)).json();

/** @type {<Answer>(path: string, query: Query, body?: object, signal?: AbortSignal) => Promise<Answer>} */
export const post = async (path, query, body = {}, signal) =>
  (await request(path, query, { method: "POST", body: JSON.stringify(body), signal })).json();

/** The path and the query for a part of a sandbox.
 * @type {(place: Place, part: string, query?: Query) => [string, Query]} */
export const within = (place, part, query = {}) => [
  `sandboxes/${encodeURIComponent(place.id)}/${part}`,
  { tenant: place.tenant, ...query },
];

/** @param {Place} place */
export const linkTo = (place) => `#/sandbox?${new URLSearchParams({ id: place.id, tenant: place.tenant })}`;

/** Has the page ask again now, and not at its next round. */
export const refreshNow = () => dispatchEvent(new Event("cloche:refresh"));

/** @type {(data: BlobPart, name: string) => void} */
export function download(data, name) {
  // With any other type, a guest's file could open as a page of this origin.
  const href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
