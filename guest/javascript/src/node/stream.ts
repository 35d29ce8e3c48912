// Node's streams from `readable-stream`, with the bridges to web streams that it leaves out.
import type * as Streams from "node:stream";

import { Stream } from "readable-stream";

const stream = Stream as unknown as typeof Streams;
const { Readable, Writable, Duplex } = stream;

const readable = {
  fromWeb: (web: ReadableStream, options?: Streams.ReadableOptions) =>
    Readable.from(web, { objectMode: false, ...options }),
  toWeb: (source: Streams.Readable) => ReadableStream.from(source),
};

const writable = {
  fromWeb(web: WritableStream, options?: Streams.WritableOptions) {
    const writer = web.getWriter();
    const settle = (work: Promise<void>, done: (error?: Error) => void) => {
      work.then(() => {
        done();
      }, done);
    };
    return new Writable({
      ...options,
      write(chunk, _, done) {
        settle(writer.write(chunk), done);
      },
      final(done) {
        settle(writer.close(), done);
      },
    });
  },
  toWeb(sink: Streams.Writable) {
    const promised = (start: (done: (error?: Error | null) => void) => void) =>
      new Promise<void>((resolve, reject) => {
        start((error) => {
          if (error) reject(error);
          else resolve();
        });
      });
    return new WritableStream({
      write: (chunk) => promised((done) => sink.write(chunk, done)),
      close: () => promised((done) => sink.end(done)),
      abort: (reason) => void sink.destroy(reason as Error),
    });
  },
};

Object.assign(Readable, readable);
Object.assign(Writable, writable);
Object.assign(Duplex, {
  fromWeb: (pair: { readable: ReadableStream; writable: WritableStream }) =>
    Duplex.from({
      readable: readable.fromWeb(pair.readable),
      writable: writable.fromWeb(pair.writable),
    }),
  toWeb: (duplex: Streams.Duplex) => ({
    readable: readable.toWeb(duplex),
    writable: writable.toWeb(duplex),
  }),
});
stream.setDefaultHighWaterMark(false, 65536);

export default stream;
