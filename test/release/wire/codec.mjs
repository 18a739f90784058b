// The release's wire formats, written apart from src/ so that a change there cannot change what the tests expect.
// A frame is its length (4 bytes), its header's length (1 byte), its header and its body. The last two are msgpack.
import { Packr } from "msgpackr";

export const FRAMES_PATH = "/rollpool/frames";

const PREFIX_BYTES = 5;
const packr = new Packr({ useRecords: false, variableMapSize: true, int64AsType: "number" });

/** Returns a function that takes a stream's next chunk, and gives the bytes of each frame that the chunk completes. */
export function frameSplitter() {
  let held = Buffer.alloc(0);
  return (chunk) => {
    held = Buffer.concat([held, chunk]);
    const frames = [];
    while (held.length >= 4 && held.length >= 4 + held.readUInt32BE(0)) {
      const end = 4 + held.readUInt32BE(0);
      frames.push(held.subarray(0, end));
      held = held.subarray(end);
    }
    return frames;
  };
}

function partsOf(frame) {
  const bodyAt = PREFIX_BYTES + frame.readUInt8(4);
  return { header: packr.unpack(frame.subarray(PREFIX_BYTES, bodyAt)), bodyBytes: frame.subarray(bodyAt) };
}

export function decodeFrame(frame) {
  const { header, bodyBytes } = partsOf(frame);
  return { ...header, body: packr.unpack(bodyBytes) };
}

/** The same frame, with its body's bytes untouched, for another request. */
export function withRequestId(frame, requestId) {
  const { header, bodyBytes } = partsOf(frame);
  const headerBytes = packr.pack({ ...header, request_id: requestId });
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(1 + headerBytes.length + bodyBytes.length);
  prefix.writeUInt8(headerBytes.length, 4);
  return Buffer.concat([prefix, headerBytes, bodyBytes]);
}

function parseLines(text) {
  return text
    .split("\n")
    .filter((line) => line !== "")
    .map((line) => JSON.parse(line));
}

/** Parses the JSON that a host's frame carries as text or bytes. The key says which, since a client depends on that. */
function parseBody({ op, body }) {
  if (op === "ready") return { ...body, info: JSON.parse(body.info), limits: JSON.parse(body.limits) };
  if (op === "beat") return JSON.parse(body);
  if (op !== "result") return body;
  if (Buffer.isBuffer(body)) return { bytes: parseLines(body.toString()), last_byte: body.at(-1) };
  return typeof body === "string" ? { text: parseLines(body) } : body;
}

export function readHostFrame(bytes) {
  const frame = decodeFrame(bytes);
  return { ...frame, body: parseBody(frame) };
}
