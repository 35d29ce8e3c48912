import crypto from "crypto";

const key = crypto.createHash("sha256").update("passphrase").digest();
const message = "Transfer 250 € to account 42, then confirm.";

const cbc = crypto.createCipheriv("aes-256-cbc", key, Buffer.alloc(16, 1));
let encrypted = cbc.update(message, "utf8", "hex");
encrypted += cbc.final("hex");
const decipher = crypto.createDecipheriv("aes-256-cbc", key, Buffer.alloc(16, 1));
console.log(encrypted, decipher.update(encrypted, "hex", "utf8") + decipher.final("utf8"));

const iv = Buffer.alloc(12, 7);
const gcm = crypto.createCipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from("v1"));
const sealed = Buffer.concat([gcm.update(message), gcm.final()]);
const tag = gcm.getAuthTag();
console.log(sealed.toString("base64"), tag.toString("hex"));
function open(data) {
  const d = crypto.createDecipheriv("aes-256-gcm", key, iv);
  d.setAAD(Buffer.from("v1"));
  d.setAuthTag(tag);
  return Buffer.concat([d.update(data), d.final()]).toString();
}
console.log(open(sealed));
sealed[0] ^= 1;
try {
  open(sealed);
} catch (err) {
  console.log("tampered:", err.message);
}
