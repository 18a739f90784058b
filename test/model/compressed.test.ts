import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { Abort } from "../../dist/src/core/abort.js";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { Connections } from "../../dist/src/model/connections.js";
import { type Handler, startModel } from "../support/model-server.js";

const TEXT = '{"content": "héllo"}';

async function post(handler: Handler, onBytes?: () => void) {
  const { origin } = new URL((await startModel(handler)).baseUrl);
  const connections = new Connections(limitsSchema.parse({ maxReplyBytes: 1000 }));
  onTestFinished(() => connections.close());
  return connections.post(
    { origin, path: "/", headers: [] },
    { body: '{"messages": []}', abort: new Abort(), onBytes },
  );
}

const encoded =
  (coding: string, bytes: Buffer, status = 200): Handler =>
  (_request, response) =>
    void response.writeHead(status, { "Content-Encoding": coding }).end(bytes);

test.each([
  ["gzip", gzipSync(TEXT)],
  ["X-GZIP", gzipSync(TEXT)],
  ["deflate", deflateSync(TEXT)],
  ["br", brotliCompressSync(TEXT)],
  ["gzip, br", brotliCompressSync(gzipSync(TEXT))],
  ["identity", Buffer.from(TEXT)],
  ["gzip", Buffer.from(TEXT)],
])("a reply in %s is decoded (%#)", async (coding, bytes) => {
  expect(await post(encoded(coding, bytes, 429))).toEqual({ kind: "reply", status: 429, headers: {}, body: TEXT });
});

test.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
])("a reply in %s is held to maxReplyBytes once decoded", async (coding, compress) => {
  expect(await post(encoded(coding, compress("a".repeat(1000))))).toMatchObject({ kind: "reply" });
  await expect(post(encoded(coding, compress("a".repeat(1001))))).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
});

test.each([
  ["gzip", gzipSync(TEXT).subarray(0, 15)],
  ["zstd", Buffer.from([0x28, 0xb5, 0x2f, 0xfd])],
])("a reply in %s that cannot be decoded says so", async (coding, bytes) => {
  const message = expect.stringContaining(`a body in ${coding} that cannot be decoded`);
  expect(await post(encoded(coding, bytes))).toMatchObject({ kind: "unreachable", message });
});

test("a reply's headers count as bytes", async () => {
  let finish = () => {};
  const sendHeadersFirst: Handler = (_request, response) => {
    finish = () => void response.end();
    response.flushHeaders();
  };
  expect(await post(sendHeadersFirst, () => finish())).toMatchObject({ kind: "reply", status: 200 });
});
