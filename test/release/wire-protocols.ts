// How the released clients read each of a host's three sockets.
import { decodeFrame, FRAMES_PATH, frameSplitter, readHostFrame, withRequestId } from "./wire/codec.mjs";

/** What a host's message means to a client. Answers of one `subject` come in order, and subjects in any order. */
export type Meaning =
  | { kind: "answer"; subject: string }
  | { kind: "model call"; id: unknown; callId: unknown; role: string; request: string }
  | { kind: "model cancel"; id: unknown }
  | { kind: "beat" };

export interface Protocol {
  /** The keys of each message that a released client knows, by the message's name. */
  fields: Record<string, string[]>;
  nameOf(message): string;
  meaningOf(message): Meaning;
  /** Returns a function that gives the messages which a socket's next chunk completes. */
  newReader(): (chunk: Buffer) => object[];
  /** What to send for a recording's `client` value. */
  dataOf(recorded: string): Buffer | string;
  /** The model call that a recorded client message replies to, or undefined if it is no reply. */
  repliesTo(recorded: string): unknown;
  /** A recorded reply, addressed to the id that today's host chose. */
  readdress(recorded: string, id): Buffer | string;
}

const fromBase64 = (text: string) => Buffer.from(text, "base64");

const frames: Protocol = {
  fields: {
    ready: ["op", "body"],
    beat: ["op", "body"],
    result: ["op", "request_id", "attempt", "body"],
    error: ["op", "request_id", "attempt", "body"],
    model_call: ["op", "request_id", "body"],
    cancel: ["op", "request_id", "body"],
  },
  nameOf: ({ op }) => op,
  meaningOf({ op, request_id: id, body }) {
    if (op === "beat") return { kind: "beat" };
    if (op === "cancel") return { kind: "model cancel", id };
    if (op !== "model_call") return { kind: "answer", subject: id ?? op };
    return { kind: "model call", id, callId: body.call_id, role: body.role, request: body.request };
  },
  newReader() {
    const split = frameSplitter();
    return (chunk) => split(chunk).map(readHostFrame);
  },
  dataOf: fromBase64,
  repliesTo(recorded) {
    const { op, request_id } = decodeFrame(fromBase64(recorded));
    return op === "model_reply" ? request_id : undefined;
  },
  readdress: (recorded, id) => withRequestId(fromBase64(recorded), id),
};

const calls: Protocol = {
  fields: {
    item: ["type", "id", "data"],
    result: ["type", "id", "data"],
    error: ["type", "id", "code", "message"],
    model_call: ["type", "id", "model_call", "role", "body"],
    model_cancel: ["type", "id", "model_call"],
  },
  nameOf: ({ type }) => type,
  meaningOf({ type, id, model_call, role, body }) {
    if (type === "model_cancel") return { kind: "model cancel", id: model_call };
    if (type === "model_call") return { kind: "model call", id: model_call, callId: id, role, request: body };
    return { kind: "answer", subject: `call ${id}` };
  },
  newReader: () => (chunk) => [JSON.parse(chunk.toString())],
  dataOf: (recorded) => recorded,
  repliesTo: (recorded) => JSON.parse(recorded).model_call,
  readdress: (recorded, id) => recorded.replace(/"model_call": \d+/, `"model_call": ${JSON.stringify(id)}`),
};

const session: Protocol = {
  ...calls,
  fields: { observation: ["type", "data"], error: ["type", "data"] },
  meaningOf: () => ({ kind: "answer", subject: "session" }),
};

export const PROTOCOLS: Record<string, Protocol> = {
  [FRAMES_PATH]: frames,
  "/rollpool/calls/v1": calls,
  "/ws": session,
};
