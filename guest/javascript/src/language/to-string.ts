/** The engine's own, taken before core-js replaces it with a slower one. */
export const toString: unknown = Reflect.get(Function.prototype, "toString");
