// Randomness, always fresh from the host: a pool would be shared by a session's forks.
import { outOfRange } from "../../errors";
import { viewOf } from "../buffer";

const RANGE = 2 ** 48;

export function randomFillSync<Target extends ArrayBufferView>(
  target: Target,
  offset = 0,
  size = Infinity,
): Target {
  native.fillRandom(viewOf(target).subarray(offset, offset + size));
  return target;
}

export const randomBytes = (size: number): Buffer => randomFillSync(Buffer.alloc(size));

export function randomInt(...bounds: number[]): number {
  const [min, max] = bounds.length === 1 ? [0, ...bounds] : bounds;
  if (!(max > min))
    throw outOfRange("max", `greater than the value of "min" (${String(min)})`, max);
  const span = max - min;
  if (span >= RANGE) throw outOfRange("max - min", `<= ${String(RANGE - 1)}`, span);
  for (;;) {
    const drawn = randomBytes(6).readUIntBE(0, 6);
    if (drawn < RANGE - (RANGE % span)) return min + (drawn % span);
  }
}

export function randomUUID(): string {
  const bytes = randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
