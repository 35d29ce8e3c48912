const crypto = require("node:crypto");
const { promisify } = require("node:util");

const salt = Buffer.from("00112233445566778899aabbccddeeff", "hex");
console.log(crypto.pbkdf2Sync("correct horse", salt, 100000, 32, "sha256").toString("hex"));
const stored = crypto.scryptSync("correct horse", salt, 32);
console.log(stored.toString("base64url"));

(async () => {
  for (const guess of ["wrong", "correct horse"]) {
    const key = await promisify(crypto.scrypt)(guess, salt, 32);
    console.log(guess, crypto.timingSafeEqual(key, stored));
  }
  console.log(Buffer.from(crypto.hkdfSync("sha256", "key", "salt", "info", 40)).toString("hex"));
  for (const name of ["sha1", "sha512", "sha3-256"]) console.log(crypto.createHash(name).update("a").update("bc").digest("hex").slice(0, 24));
})();
