// Web Crypto: randomness, hashes, HMAC, AES and key derivation.
import { unavailable } from "../errors";
import { bytesOf } from "../node/buffer";
import { Cipher } from "../node/crypto/ciphers";
import { hashName, hkdfSync, pbkdf2Sync } from "../node/crypto/hashes";
import { randomBytes, randomFillSync, randomUUID } from "../node/crypto/random";

interface Algorithm {
  name: string;
  hash?: Algorithm | string;
  length?: number;
  iterations?: number;
  tagLength?: number;
  salt?: unknown;
  info?: unknown;
  iv?: unknown;
  counter?: unknown;
  additionalData?: unknown;
}

const secrets = new WeakMap<object, Uint8Array>();

function normalized(given: Algorithm | string): Algorithm {
  const algorithm = typeof given === "string" ? { name: given } : given;
  const name = algorithm.name.toUpperCase();
  if (!/^(SHA-\d+|HMAC|PBKDF2|HKDF|AES-(GCM|CBC|CTR))$/.test(name))
    throw unavailable(`The algorithm ${name}`);
  return { ...algorithm, name, ...(algorithm.hash && { hash: normalized(algorithm.hash) }) };
}

const hashOf = ({ hash = "" }: Algorithm) => hashName(normalized(hash).name);
const secretOf = (key: CryptoKey) => bytesOf(secrets.get(key), null, "key");
const bufferOf = (bytes: Uint8Array) => new Uint8Array(bytes).buffer;

export class CryptoKey {
  readonly type = "secret";
  readonly algorithm: Algorithm;

  constructor(
    secret: Uint8Array,
    algorithm: Algorithm | string,
    readonly extractable: boolean,
    readonly usages: string[],
  ) {
    this.algorithm = { ...normalized(algorithm), length: secret.length * 8 };
    secrets.set(this, new Uint8Array(secret));
  }
}

type KeyRest = [algorithm: Algorithm, extractable: boolean, usages: string[]];

function keyBits(algorithm: Algorithm): number {
  return normalized(algorithm).length ?? (/384|512/.test(hashOf(algorithm)) ? 1024 : 512);
}

function crypt(encrypts: boolean, given: Algorithm, key: CryptoKey, data: unknown): ArrayBuffer {
  const { name, iv, counter, additionalData, tagLength = 128 } = normalized(given);
  const secret = secretOf(key);
  const tagSize = name === "AES-GCM" ? tagLength / 8 : 0;
  const cipher = new Cipher(
    encrypts,
    name.replace("-", `-${String(secret.length * 8)}-`),
    secret,
    iv ?? counter,
    { authTagLength: tagSize },
  );
  const input = bytesOf(data);
  const end = input.length - (encrypts ? 0 : tagSize);
  try {
    if (additionalData) cipher.setAAD(additionalData);
    if (tagSize > 0 && !encrypts) cipher.setAuthTag(input.subarray(end));
    const output = Buffer.concat([
      cipher.update(input.subarray(0, end)),
      cipher.final(),
    ] as Buffer[]);
    return bufferOf(encrypts ? Buffer.concat([output, cipher.getAuthTag()]) : output);
  } catch {
    throw new DOMException(
      "The operation failed for an operation-specific reason",
      "OperationError",
    );
  }
}

function deriveBits(given: Algorithm, key: CryptoKey, bits: number): ArrayBuffer {
  const { name, salt, info, iterations = 1 } = normalized(given);
  if (name === "HKDF") return hkdfSync(hashOf(given), secretOf(key), salt, info, bits / 8);
  return bufferOf(pbkdf2Sync(secretOf(key), salt, iterations, bits / 8, hashOf(given)));
}

const sign = (key: CryptoKey, data: unknown) =>
  native.digest(hashOf(key.algorithm), bytesOf(data), secretOf(key));

const operations: Record<string, (...args: never[]) => unknown> = {
  digest: (algorithm: Algorithm, data: unknown) =>
    bufferOf(native.digest(hashName(normalized(algorithm).name), bytesOf(data))),
  generateKey: (...rest: KeyRest) => new CryptoKey(randomBytes(keyBits(rest[0]) / 8), ...rest),
  importKey: (format: string, data: { k?: string }, ...rest: KeyRest) =>
    new CryptoKey(format === "jwk" ? bytesOf(data.k, "base64url") : bytesOf(data), ...rest),
  exportKey(format: string, key: CryptoKey) {
    if (!key.extractable) throw new DOMException("key is not extractable", "InvalidAccessError");
    if (format !== "jwk") return bufferOf(secretOf(key));
    return {
      key_ops: key.usages,
      ext: true,
      kty: "oct",
      k: Buffer.from(secretOf(key)).toString("base64url"),
    };
  },
  sign: (_: Algorithm, key: CryptoKey, data: unknown) => bufferOf(sign(key, data)),
  verify: (_: Algorithm, key: CryptoKey, signature: unknown, data: unknown) =>
    Buffer.compare(sign(key, data), bytesOf(signature)) === 0,
  encrypt: crypt.bind(null, true),
  decrypt: crypt.bind(null, false),
  deriveBits,
  deriveKey: (algorithm: Algorithm, key: CryptoKey, ...rest: KeyRest) =>
    new CryptoKey(new Uint8Array(deriveBits(algorithm, key, keyBits(rest[0]))), ...rest),
};

export const crypto = {
  getRandomValues: (target: ArrayBufferView) => randomFillSync(target),
  randomUUID,
  subtle: Object.fromEntries(
    Object.entries(operations).map(([name, operation]) => [
      name,
      (...args: never[]) => Promise.try(operation, ...args),
    ]),
  ),
};
