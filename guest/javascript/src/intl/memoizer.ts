const KEPT = 32;

/** Keeps the latest things made, by their arguments: formatters are costly, and used in loops. */
export function memoizer<Value>(): (args: unknown[], make: () => Value) => Value {
  const values = new Map<string, Value>();
  return (args, make) => {
    const key = JSON.stringify(args);
    let value = values.get(key);
    if (value === undefined) {
      if (values.size >= KEPT) values.clear();
      values.set(key, (value = make()));
    }
    return value;
  };
}
