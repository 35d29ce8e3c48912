// Hashes, HMACs and key derivation.
import { nodeError } from "../../errors";
import { asBuffer, bytesOf } from "../buffer";
import { LazyTransform } from "./lazy-transform";

export const HASHES = [
  "md5",
  "ripemd160",
  "sha1",
  "sha224",
  "sha256",
  "sha3-224",
  "sha3-256",
  "sha3-384",
  "sha3-512",
  "sha384",
  "sha512",
];

export class KeyObject {
  readonly type = "secret";
  readonly #bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#bytes = Uint8Array.from(bytes);
  }

  get symmetricKeySize(): number {
    return this.#bytes.length;
  }

  export(): Buffer {
    return Buffer.from(this.#bytes);
  }
}

export const keyBytes = (key: unknown): Uint8Array =>
  key instanceof KeyObject ? key.export() : bytesOf(key, null, "key");

export function encoded(bytes: Uint8Array, encoding?: string): Buffer | string {
  const buffer = asBuffer(bytes);
  return encoding && encoding !== "buffer" ? buffer.toString(encoding as BufferEncoding) : buffer;
}

/** The name in Mbed TLS of a hash as OpenSSL or Web Crypto spell it. */
export function hashName(algorithm: string): string {
  const name = algorithm.toLowerCase().replace(/^rsa-/, "").replace(/^sha-/, "sha");
  if (!HASHES.includes(name)) throw new Error("Digest method not supported");
  return name.toUpperCase();
}

/** With a key, an HMAC. It keeps its input, and hashes all of it at the end. */
export class Hash extends LazyTransform {
  readonly #name: string;
  readonly #key: Uint8Array | undefined;
  #chunks: Uint8Array[] | undefined = [];

  constructor(algorithm: string, key?: Uint8Array) {
    super();
    this.#name = hashName(algorithm);
    this.#key = key;
  }

  #input(): Uint8Array[] {
    if (!this.#chunks) throw nodeError(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#chunks;
  }

  update(data: unknown, encoding?: string): this {
    const bytes = bytesOf(data, encoding);
    this.#input().push(typeof data === "string" ? bytes : bytes.slice());
    return this;
  }

  digest(encoding?: string): Buffer | string {
    const chunks = this.#input();
    this.#chunks = undefined;
    return encoded(
      native.digest(this.#name, chunks.length === 1 ? chunks[0] : Buffer.concat(chunks), this.#key),
      encoding,
    );
  }

  copy(): Hash {
    return new Hash(this.#name, this.#key).update(Buffer.concat(this.#input()));
  }

  override _transform(chunk: Buffer, _: string, done: () => void): void {
    this.update(chunk);
    done();
  }

  override _flush(done: (error: null, digest: unknown) => void): void {
    done(null, this.copy().digest());
  }
}

export function pbkdf2Sync(
  password: unknown,
  salt: unknown,
  rounds: number,
  size: number,
  algorithm: string,
): Buffer {
  const key = Buffer.alloc(size);
  native.pbkdf2(hashName(algorithm), rounds, keyBytes(password), bytesOf(salt, null, "salt"), key);
  return key;
}

export function hkdfSync(
  algorithm: string,
  key: unknown,
  salt: unknown,
  info: unknown,
  size: number,
): ArrayBuffer {
  const name = hashName(algorithm);
  const extracted = native.digest(name, keyBytes(key), bytesOf(salt));
  const output = new Uint8Array(size);
  let block: Uint8Array = new Uint8Array();
  for (let at = 0, round = 1; at < size; at += block.length, round++) {
    block = native.digest(
      name,
      Buffer.concat([block, bytesOf(info), Uint8Array.of(round)]),
      extracted,
    );
    output.set(block.subarray(0, size - at), at);
  }
  return output.buffer;
}

export function scryptSync(
  password: unknown,
  salt: unknown,
  size: number,
  options: Record<string, number | undefined> = {},
): Buffer {
  const { cost = 16384, blockSize = 8, parallelization = 1, maxmem = 32 << 20 } = options;
  const { N = cost, r = blockSize, p = parallelization } = options;
  const blockBytes = 128 * r;
  if (N < 2 || (N & (N - 1)) !== 0 || r < 1 || p < 1 || blockBytes * (N + p) > maxmem) {
    throw nodeError(RangeError, "ERR_CRYPTO_INVALID_SCRYPT_PARAMS", "Invalid scrypt params");
  }
  const blocks = pbkdf2Sync(password, salt, 1, p * blockBytes, "sha256");
  const table = new Uint8Array(blockBytes * (N + 1));
  for (let at = 0; at < blocks.length; at += blockBytes)
    native.scryptMix(blocks.subarray(at, at + blockBytes), table);
  return pbkdf2Sync(password, blocks, 1, size, "sha256");
}
