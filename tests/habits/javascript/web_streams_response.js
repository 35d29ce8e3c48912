const stream = new ReadableStream({
  start(controller) {
    for (const word of ["data: one\n\n", "data: two\n\n"]) controller.enqueue(new TextEncoder().encode(word));
    controller.close();
  },
});
const upper = new TransformStream({ transform: (chunk, c) => c.enqueue(chunk.trim().toUpperCase()) });
for await (const event of stream.pipeThrough(new TextDecoderStream()).pipeThrough(upper)) console.log(event);

const res = Response.json({ ok: true }, { status: 201, headers: { "X-Id": "7" } });
console.log(res.status, res.ok, [...res.headers], await res.clone().text(), await res.json(), res.bodyUsed);
const req = new Request("https://example.com/a", { method: "post", body: new URLSearchParams({ a: "1" }) });
console.log(req.method, req.headers.get("content-type"), await req.text());
const blob = new Blob(["hé", new Uint8Array([33])], { type: "text/plain" });
console.log(blob, await blob.text());
const packed = await new Response(blob.stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
console.log(await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text());
