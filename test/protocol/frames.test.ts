import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeFrame, encodeFrames, FrameReader, FrameWriter } from "../../dist/src/backend/protocol/frames.js";

const seeded = { seed: 20_240_607, numRuns: 500 };
const text = fc.string({ unit: "grapheme", maxLength: 200 });
const frame = fc.record(
  {
    op: fc.constantFrom("result", "beat", "cancel"),
    request_id: fc.uuid(),
    attempt: fc.nat(),
    body: fc.oneof(
      fc.constant(null),
      text,
      fc.uint8Array({ maxLength: 2000, size: "max" }).map((bytes) => Buffer.from(bytes)),
      fc.record({ text, count: fc.maxSafeNat() }, { noNullPrototype: true }),
    ),
  },
  { requiredKeys: ["op", "body"], noNullPrototype: true },
);
const frames = fc.array(frame, { minLength: 1, maxLength: 8 });
const chunkSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 7 }), fc.integer({ min: 1, max: 3000 })), {
  minLength: 1,
});

function read(bytes: Buffer, sizes = [bytes.length]) {
  const reader = new FrameReader(4096);
  const found: unknown[] = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const end = at + (sizes[turn % sizes.length] ?? 1);
    for (const raw of reader.push(bytes.subarray(at, end))) found.push(decodeFrame(raw));
    at = end;
  }
  return found;
}

test("frames survive any chunking", () => {
  fc.assert(
    fc.property(frames, chunkSizes, (sent, sizes) => {
      expect(read(encodeFrames(sent), sizes)).toEqual(sent);
    }),
    { ...seeded, numRuns: 200 },
  );
});

test("damaged bytes throw nothing but PROTOCOL_ERROR", () => {
  let refused = 0;
  fc.assert(
    fc.property(frames, chunkSizes, fc.nat(80), fc.uint8Array({ minLength: 1 }), (sent, sizes, at, damage) => {
      const bytes = encodeFrames(sent);
      Buffer.from(damage).copy(bytes, at % bytes.length);
      try {
        read(bytes, sizes);
      } catch (error) {
        refused++;
        expect(error).toMatchObject({ code: "PROTOCOL_ERROR" });
      }
    }),
    seeded,
  );
  expect(refused).toBeGreaterThan(100);
});

test.each([
  ["a length past the limit", [0x7f, 0, 0, 0, 1]],
  ["a frame shorter than its header", [0, 0, 0, 2, 9]],
  ["a header with no op", [0, 0, 0, 3, 1, 0x80, 0xc0]],
  ["a bad header, before its long body has come", [0, 0, 0xff, 0, 1, 0x01]],
  ["a body that is cut short", [0, 0, 0, 8, 6, 0x81, 0xa2, 0x6f, 0x70, 0xa1, 0x78, 0x92]],
])("%s is a PROTOCOL_ERROR", (_name, bytes) => {
  expect(() => read(Buffer.from(bytes))).toThrow(expect.objectContaining({ code: "PROTOCOL_ERROR" }));
});

test("a writer sends its frames in order, by the end of the turn", async () => {
  const writes: Buffer[] = [];
  const writer = new FrameWriter((bytes) => writes.push(bytes));
  const sent = ["open", "run_group", "release"].map((op) => ({ op, body: null }));
  for (const one of sent) writer.send(one);
  await nextTurn();
  expect(read(Buffer.concat(writes))).toEqual(sent);
});
