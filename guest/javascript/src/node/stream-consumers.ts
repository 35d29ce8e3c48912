import { bytesOf } from "./buffer";

type Source = AsyncIterable<unknown>;

export async function buffer(source: Source): Promise<Buffer> {
  const chunks = [];
  for await (const chunk of source) chunks.push(bytesOf(chunk));
  return Buffer.concat(chunks);
}

export const arrayBuffer = async (source: Source) => new Uint8Array(await buffer(source)).buffer;
export const blob = async (source: Source) => new Blob([await buffer(source)]);
export const text = async (source: Source) => new TextDecoder().decode(await buffer(source));
export const json = async (source: Source) => JSON.parse(await text(source)) as unknown;
