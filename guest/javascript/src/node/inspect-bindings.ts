// What Node's `inspect` asks of V8. build/units.ts puts this in place of the package's guesses.

const ONLY_ENUMERABLE = 2;

export default {
  constants: { kPending: 0, kRejected: 2, ALL_PROPERTIES: 0, ONLY_ENUMERABLE },
  getOwnNonIndexProperties: (value: object, filter: number) =>
    native.nonIndexKeys(value, filter !== ONLY_ENUMERABLE),
  getPromiseDetails: (promise: unknown) => native.promiseDetails(promise),
  getProxyDetails(value: unknown, both = true) {
    const details = native.proxyDetails(value);
    return both ? details : details?.[0];
  },
  previewEntries(value: unknown, withKind: boolean) {
    return withKind ? native.previewEntries(value) : [];
  },
  getConstructorName: (value: unknown) => native.classOf(value),
  Proxy,
};
