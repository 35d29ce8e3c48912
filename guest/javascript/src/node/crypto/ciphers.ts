// Symmetric ciphers. The input is kept and converted whole, so in a block mode or past a size, the
// output waits for `final`.
import { nodeError } from "../../errors";
import { bytesOf } from "../buffer";
import { encoded, keyBytes } from "./hashes";
import { LazyTransform } from "./lazy-transform";

const BLOCK = 16;
const PROMPT_BYTES = 4096;
const NOTHING = new Uint8Array();

export const CIPHERS = [
  ...["128", "192", "256"].flatMap((bits) =>
    ["cbc", "cfb", "ctr", "ecb", "gcm", "ofb"].map((mode) => `aes-${bits}-${mode}`),
  ),
  "chacha20-poly1305",
];

function pad(data: Uint8Array): Uint8Array {
  const count = BLOCK - (data.length % BLOCK);
  return Buffer.concat([data, Buffer.alloc(count, count)]);
}

function unpad(data: Uint8Array): Uint8Array {
  const count = data.at(-1) ?? 0;
  if (count < 1 || count > BLOCK || data.subarray(-count).some((byte) => byte !== count)) {
    throw nodeError(Error, "ERR_OSSL_BAD_DECRYPT", "error:1C800064:Provider routines::bad decrypt");
  }
  return data.subarray(0, -count);
}

export class Cipher extends LazyTransform {
  readonly #name: string;
  readonly #encrypts: boolean;
  readonly #key: Uint8Array;
  readonly #iv: Uint8Array;
  readonly #inBlocks: boolean;
  readonly #chunks: Uint8Array[] = [];
  #received = 0;
  #given = 0;
  #padded = true;
  #extra: Uint8Array = NOTHING;
  /** Empty unless the cipher authenticates. */
  #tag: Uint8Array;

  constructor(
    encrypts: boolean,
    algorithm: string,
    key: unknown,
    iv: unknown,
    options?: { authTagLength?: number },
  ) {
    super();
    const name = algorithm.toLowerCase().replace(/^aes(\d+)$/, "aes-$1-cbc");
    if (!CIPHERS.includes(name))
      throw nodeError(Error, "ERR_CRYPTO_UNKNOWN_CIPHER", "Unknown cipher");
    this.#name = name.toUpperCase().replace("CFB", "CFB128");
    this.#encrypts = encrypts;
    this.#key = Uint8Array.from(keyBytes(key));
    this.#iv = iv === null ? NOTHING : Uint8Array.from(bytesOf(iv, null, "iv"));
    this.#inBlocks = /cbc|ecb/.test(name);
    this.#tag = new Uint8Array(/gcm|poly/.test(name) ? (options?.authTagLength ?? BLOCK) : 0);
    const ivSize = name.endsWith("gcm")
      ? this.#iv.length || 12
      : name.endsWith("ecb")
        ? 0
        : name.startsWith("aes")
          ? BLOCK
          : 12;
    if (this.#iv.length !== ivSize)
      throw nodeError(TypeError, "ERR_CRYPTO_INVALID_IV", "Invalid initialization vector");
    if (this.#key.length * 8 !== Number(/^aes-(\d+)/.exec(name)?.[1] ?? 256)) {
      throw nodeError(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length");
    }
  }

  update(data: unknown, from?: string, to?: string): Buffer | string {
    this.#chunks.push(Uint8Array.from(bytesOf(data, from)));
    this.#received += this.#chunks[this.#chunks.length - 1].length;
    // Text in most encodings cannot be cut at any byte.
    const prompt =
      !this.#inBlocks && this.#received <= PROMPT_BYTES && /^(hex|buffer)$/.test(to ?? "buffer");
    if (!prompt) return encoded(new Uint8Array(), to);
    return this.#fresh(
      this.#convert(Buffer.concat(this.#chunks), new Uint8Array(this.#tag.length)),
      to,
    );
  }

  #convert(input: Uint8Array, tagInto: Uint8Array): Uint8Array {
    return native.crypt(
      this.#name,
      this.#encrypts,
      this.#key,
      this.#iv,
      input,
      this.#extra,
      tagInto,
    );
  }

  /** The part of the output that has not been given yet. */
  #fresh(output: Uint8Array, encoding?: string): Buffer | string {
    const part = output.subarray(this.#given);
    this.#given = output.length;
    return encoded(part, encoding);
  }

  final(encoding?: string): Buffer | string {
    const padded = this.#inBlocks && this.#padded;
    let input: Uint8Array = Buffer.concat(this.#chunks);
    if (padded && this.#encrypts) input = pad(input);
    if (this.#inBlocks && input.length % BLOCK !== 0) {
      throw nodeError(
        Error,
        "ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH",
        "error:1C80006B:Provider routines::wrong final block length",
      );
    }
    const tag = new Uint8Array(this.#tag.length);
    const output = this.#convert(input, tag);
    if (this.#encrypts) this.#tag = tag;
    else if (Buffer.compare(tag, this.#tag) !== 0)
      throw new Error("Unsupported state or unable to authenticate data");
    return this.#fresh(padded && !this.#encrypts ? unpad(output) : output, encoding);
  }

  setAAD(data: unknown): this {
    this.#extra = Uint8Array.from(bytesOf(data));
    return this;
  }

  setAutoPadding(padded = true): this {
    this.#padded = padded;
    return this;
  }

  getAuthTag(): Buffer {
    return Buffer.from(this.#tag);
  }

  setAuthTag(tag: unknown, encoding?: string): this {
    const bytes = Uint8Array.from(bytesOf(tag, encoding));
    if (bytes.length < 4 || bytes.length > BLOCK) {
      throw nodeError(
        TypeError,
        "ERR_CRYPTO_INVALID_AUTH_TAG",
        `Invalid authentication tag length: ${String(bytes.length)}`,
      );
    }
    this.#tag = bytes;
    return this;
  }

  override _transform(
    chunk: Buffer,
    _: string,
    done: (error: null, output: unknown) => void,
  ): void {
    done(null, this.update(chunk));
  }

  override _flush(done: (error: Error | null, output?: unknown) => void): void {
    let output;
    try {
      output = this.final();
    } catch (error) {
      done(error as Error);
      return;
    }
    done(null, output);
  }
}
