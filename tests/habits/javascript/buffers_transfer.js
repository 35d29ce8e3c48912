const bytes = Uint8Array.of(1, 2, 3, 4);
const moved = structuredClone({ bytes }, { transfer: [bytes.buffer] });
console.log(moved.bytes, bytes.length, bytes.buffer.detached, bytes.buffer.byteLength);

const longer = moved.bytes.buffer.transfer(6);
console.log(new Uint8Array(longer), moved.bytes.length);
console.log(new Uint8Array(longer.transferToFixedLength(2)));
try {
  longer.transfer();
} catch (error) {
  console.log(error.name);
}

const header = Buffer.alloc(8);
header.writeBigUint64BE(2n ** 60n + 5n);
console.log(header, header.readBigUint64BE(), header.readBigUint64LE());

const { port1, port2 } = new MessageChannel();
const sent = new ArrayBuffer(2);
port2.onmessage = ({ data }) => {
  console.log(data.byteLength, sent.byteLength);
  port2.close();
};
port1.postMessage(sent, [sent]);
