import { EventEmitter, once, on } from "node:events";

class Orders extends EventEmitter {
  #next = 1;
  place(item) {
    const order = { id: this.#next++, item };
    setTimeout(() => this.emit("placed", order), 5);
  }
}
const orders = new Orders();
orders.once("placed", (o) => console.log("first:", o));
orders.prependListener("placed", (o) => console.log("log", o.id));
console.log(orders.eventNames(), orders.listenerCount("placed"));
orders.place("tea");
console.log(await once(orders, "placed"));
orders.place("jam");
orders.place("oats");
for await (const [order] of on(orders, "placed")) {
  if (order.id === 3) break;
}
try {
  orders.emit("error", new Error("boom"));
} catch (e) {
  console.log("unhandled:", e.message);
}
console.log(new Orders());
