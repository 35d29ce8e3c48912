// `Atomics` for one thread, where every operation is atomic and a wait is a sleep.

type Cells = Record<number, number>;

function checked(cells: Cells, index: number): number {
  if (!(index in cells)) throw new RangeError("Invalid atomic access index");
  return cells[index];
}

function update(combine: (old: number, value: number, replacement: number) => number) {
  return (cells: Cells, index: number, value: number, replacement: number) => {
    const old = checked(cells, index);
    cells[index] = combine(old, value, replacement);
    return old;
  };
}

export const Atomics = {
  load: checked,
  store(cells: Cells, index: number, value: number) {
    checked(cells, index);
    return (cells[index] = value);
  },
  add: update((old, value) => old + value),
  sub: update((old, value) => old - value),
  and: update((old, value) => old & value),
  or: update((old, value) => old | value),
  xor: update((old, value) => old ^ value),
  exchange: update((_, value) => value),
  compareExchange: update((old, expected, replacement) => (old === expected ? replacement : old)),
  isLockFree: (size: number) => [1, 2, 4, 8].includes(size),
  notify: () => 0,
  wait(cells: Cells, index: number, expected: number, timeout = Infinity) {
    if (checked(cells, index) !== expected) return "not-equal";
    native.waitUntil(native.now() + timeout, false);
    return "timed-out";
  },
};
