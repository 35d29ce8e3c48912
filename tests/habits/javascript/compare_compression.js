import { brotliCompress, brotliDecompressSync, constants, gunzipSync, gzipSync } from "node:zlib";
import { promisify } from "node:util";
import { createCipheriv, createDecipheriv } from "node:crypto";

const data = Buffer.from(JSON.stringify(Array.from({ length: 5000 }, (_, id) => ({ id, name: `user ${id}` }))));
const gzip = gzipSync(data, { level: constants.Z_BEST_COMPRESSION });
const brotli = await promisify(brotliCompress)(data, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } });
console.log(data.length, gzip.length < data.length, brotli.length < gzip.length);
console.log(gunzipSync(gzip).equals(data), brotliDecompressSync(brotli).equals(data));
try {
  brotliDecompressSync(brotli.subarray(0, 100));
} catch (err) {
  console.log(err.code, err.message);
}

const secret = ["aes-128-ctr", Buffer.alloc(16, 1), Buffer.alloc(16)];
const header = createCipheriv(...secret).update("v1:gzip");
console.log(header, createDecipheriv(...secret).update(header).toString());
console.log(Math.max(...data.subarray(0, 100000)));
