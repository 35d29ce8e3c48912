/** First in, first out, in constant time, which `Array.prototype.shift` is not. */
export class Queue<Item> {
  #front: Item[] = [];
  #back: Item[] = [];

  get size(): number {
    return this.#front.length + this.#back.length;
  }

  push(item: Item): void {
    this.#back.push(item);
  }

  shift(): Item | undefined {
    if (this.#front.length === 0) {
      if (this.#back.length === 0) return undefined;
      [this.#front, this.#back] = [this.#back.reverse(), this.#front];
    }
    return this.#front.pop();
  }

  clear(): void {
    this.#front = [];
    this.#back = [];
  }
}
