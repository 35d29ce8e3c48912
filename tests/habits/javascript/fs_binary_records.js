import { open, readFile, access, constants } from "node:fs/promises";

const file = await open("records.bin", "w+");
for (let id = 0; id < 3; id++) {
  const record = Buffer.alloc(20);
  record.writeUInt32LE(id, 0);
  record.writeDoubleBE(id * 1.5, 4);
  record.write(`n${id}é`, 12);
  await file.write(record);
}
const { bytesRead, buffer } = await file.read(Buffer.alloc(20), 0, 20, 20);
console.log(bytesRead, buffer, buffer.readDoubleBE(4), buffer.toString("utf8", 12, 16), (await file.stat()).size);
await file.close();
const all = await readFile("records.bin");
console.log(new DataView(all.buffer, all.byteOffset).getUint32(40, true), all.indexOf("n2"), JSON.stringify(all.subarray(0, 2)));
await access("missing.bin", constants.R_OK).catch((e) => console.log({ ...e }));
