// Web streams.
import { TransformStream } from "web-streams-polyfill";

import { bytesOf } from "../node/buffer";

export * from "web-streams-polyfill";

export class TextEncoderStream extends TransformStream<string, Uint8Array> {
  readonly encoding = "utf-8";

  constructor() {
    super({
      transform(text, output) {
        output.enqueue(native.encodeUtf8(text));
      },
    });
  }
}

export class TextDecoderStream extends TransformStream<Uint8Array, string> {
  readonly encoding: string;

  constructor(...args: ConstructorParameters<typeof TextDecoder>) {
    const decoder = new TextDecoder(...args);
    const emit = (text: string, output: { enqueue(text: string): void }) => {
      if (text) output.enqueue(text);
    };
    super({
      transform(bytes, output) {
        emit(decoder.decode(bytes, { stream: true }), output);
      },
      flush(output) {
        emit(decoder.decode(), output);
      },
    });
    this.encoding = decoder.encoding;
  }
}

const CONVERTERS = {
  gzip: ["gzipSync", "gunzipSync"],
  deflate: ["deflateSync", "inflateSync"],
  "deflate-raw": ["deflateRawSync", "inflateRawSync"],
} as const;

class ZlibStream extends TransformStream<unknown, Uint8Array> {
  constructor(format: keyof typeof CONVERTERS, direction: 0 | 1) {
    if (!Object.hasOwn(CONVERTERS, format))
      throw new TypeError(`Unsupported compression format: '${format}'`);
    const convert = process.getBuiltinModule("zlib")[CONVERTERS[format][direction]];
    const chunks: Uint8Array[] = [];
    super({
      transform: (chunk) => void chunks.push(bytesOf(chunk)),
      flush(output) {
        output.enqueue(new Uint8Array(convert(Buffer.concat(chunks))));
      },
    });
  }
}

export class CompressionStream extends ZlibStream {
  constructor(format: keyof typeof CONVERTERS) {
    super(format, 0);
  }
}

export class DecompressionStream extends ZlibStream {
  constructor(format: keyof typeof CONVERTERS) {
    super(format, 1);
  }
}
