// `zlib`. A stream converts all its input when it ends.
import { Transform } from "node:stream";

import { type Callback, unavailableFunctions } from "../errors";
import { afterIo } from "../host/loop";
import { asBuffer, bytesOf } from "./buffer";

interface Options {
  level?: number;
  strategy?: number;
  windowBits?: number;
  params?: Record<number, number | undefined>;
}

const constants = {
  Z_NO_FLUSH: 0,
  Z_SYNC_FLUSH: 2,
  Z_FULL_FLUSH: 3,
  Z_FINISH: 4,
  Z_OK: 0,
  Z_STREAM_END: 1,
  Z_NEED_DICT: 2,
  Z_STREAM_ERROR: -2,
  Z_DATA_ERROR: -3,
  Z_MEM_ERROR: -4,
  Z_BUF_ERROR: -5,
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
  Z_DEFAULT_STRATEGY: 0,
  Z_FILTERED: 1,
  Z_HUFFMAN_ONLY: 2,
  Z_RLE: 3,
  Z_FIXED: 4,
  BROTLI_PARAM_MODE: 0,
  BROTLI_PARAM_QUALITY: 1,
  BROTLI_PARAM_SIZE_HINT: 5,
  BROTLI_MODE_GENERIC: 0,
  BROTLI_MODE_TEXT: 1,
  BROTLI_MIN_QUALITY: 0,
  BROTLI_MAX_QUALITY: 11,
  BROTLI_DEFAULT_QUALITY: 11,
};

const FAULTS = [
  "Z_NEED_DICT",
  "Z_STREAM_ERROR",
  "Z_DATA_ERROR",
  "Z_MEM_ERROR",
  "Z_BUF_ERROR",
] as const;

type Converter = (bytes: Uint8Array, options: Options) => Uint8Array;

// zlib tells its formats apart by the sign and the size of `windowBits`.
const deflating =
  (sign: number, extra: number): Converter =>
  (bytes, { level = -1, strategy = 0, windowBits = 15 }) =>
    native.deflate(bytes, sign * windowBits + extra, level, strategy);
const inflating =
  (sign: number, extra: number): Converter =>
  (bytes, { windowBits = 15 }) =>
    native.inflate(bytes, sign * windowBits + extra);

const FORMATS: Record<string, Converter> = {
  Deflate: deflating(1, 0),
  Inflate: inflating(1, 0),
  DeflateRaw: deflating(-1, 0),
  InflateRaw: inflating(-1, 0),
  Gzip: deflating(1, 16),
  Gunzip: inflating(1, 16),
  Unzip: inflating(1, 32),
  BrotliCompress: (bytes, { params }) =>
    native.brotliCompress(
      bytes,
      params?.[constants.BROTLI_PARAM_QUALITY] ?? constants.BROTLI_DEFAULT_QUALITY,
    ),
  BrotliDecompress: (bytes) => native.brotliDecompress(bytes),
};

function functionsFor(name: string): Record<string, unknown> {
  function convert(data: unknown, options: Options = {}): Buffer {
    try {
      return asBuffer(FORMATS[name](bytesOf(data, null, "buffer"), options));
    } catch (fault) {
      if (!Array.isArray(fault)) throw fault;
      const [errno, message] = fault as [number, string];
      throw Object.assign(new Error(message), {
        errno,
        code: FAULTS.find((code) => constants[code] === errno),
      });
    }
  }

  function convertLater(
    data: unknown,
    options: Options | undefined,
    done: (error: Error | null, result?: Buffer) => unknown,
  ) {
    afterIo(() => {
      let result;
      try {
        result = convert(data, options);
      } catch (error) {
        done(error as Error);
        return;
      }
      done(null, result);
    });
  }

  function createStream(options?: Options): Transform {
    const chunks: Buffer[] = [];
    return new Transform({
      transform(chunk: Buffer, _, done) {
        chunks.push(chunk);
        done();
      },
      flush(done) {
        convertLater(Buffer.concat(chunks), options, done);
      },
    });
  }

  const verb = name[0].toLowerCase() + name.slice(1);
  return {
    [`${verb}Sync`]: convert,
    [`create${name}`]: createStream,
    [verb](data: unknown, ...rest: unknown[]) {
      const done = rest.pop() as Callback;
      convertLater(data, rest[0] as Options | undefined, done);
    },
  };
}

const zlib = {
  constants,
  crc32: (data: unknown, start = 0) => native.crc32(bytesOf(data), start),
  ...unavailableFunctions(
    "zlib",
    "zstdCompress zstdCompressSync zstdDecompress zstdDecompressSync",
  ),
};
for (const name of Object.keys(FORMATS)) Object.assign(zlib, functionsFor(name));

export default zlib;
