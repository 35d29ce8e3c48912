class Store extends EventTarget {
  #state = { todos: [], seen: new Set(), at: new Date(0) };
  update(fn) {
    const next = structuredClone(this.#state);
    fn(next);
    if (this.dispatchEvent(new CustomEvent("change", { detail: next, cancelable: true }))) this.#state = next;
  }
  get state() { return this.#state; }
}
const store = new Store();
const controller = new AbortController();
store.addEventListener("change", (e) => console.log(e.type, e.detail.todos), { signal: controller.signal });
store.addEventListener("change", (e) => e.detail.todos.length > 2 && e.preventDefault());
for (const t of ["a", "b", "c"]) {
  store.update((s) => s.todos.push(t) && s.seen.add(t));
  if (t === "b") controller.abort();
}
console.log(store.state, controller.signal, controller.signal.reason.name);
