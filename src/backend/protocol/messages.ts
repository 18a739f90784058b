import type { ErrorRecord } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { Limits } from "../../core/limits.js";
import type { ResolvedEnv } from "../../env/resolve.js";
import type { AdmissionEnd, Exchange, Grant, ModelCall, Notice } from "../../records/call.js";
import type { GroupRequest } from "../../records/group-request.js";
import type { ReplyUpdate } from "../../records/saved-replies.js";
import type { DescribeProgress, DescribeRequest, Description } from "../../records/selection.js";
import type { SlotRequest } from "../../records/slots.js";

/** A peer of another version is refused. A release therefore adds a capability, and leaves this number alone. */
export const PROTOCOL_VERSION = 1;

/**
 * A pool and its workers are of one release, so their frames may change freely. Raise this when they do: a pool that
 * is running during an upgrade starts its next worker from the new files.
 */
export const WORKER_PROTOCOL_VERSION = 4;

export interface WorkerConfig {
  worker_id: string;
  env: ResolvedEnv;
  args: JsonObject;
  limits: Limits;
  eager: boolean;
  beat_ms: number;
  stall_ms: number;
  max_memory_bytes: number | null;
}

export type Request =
  | { op: "describe"; body: DescribeRequest }
  | { op: "get_rows"; body: { call_id: string; offset: number } }
  | { op: "run_group"; body: { call_id: string; group: GroupRequest } };

interface RequestHeader {
  request_id: string;
  attempt: number;
  /** Asks a worker to note this number, where the pool can read it, whenever this request's code is about to run. */
  trace?: number;
}
export type RequestFrame = Request & RequestHeader;

/** What a back end asks of its caller while it runs a group. Each question gets one `CallerAnswer`. */
export type CallerQuestion =
  | { op: "model_call"; request_id: string; body: { call_id: string } & ModelCall }
  | { op: "permit"; request_id: string; body: { call_id: string } }
  | { op: "slots"; request_id: string; body: { call_id: string } & SlotRequest }
  | { op: "version"; request_id: string; body: { call_id: string; known: number | null } }
  | { op: "admit"; request_id: string; body: { call_id: string; role: string; is_under_way: boolean } };

export type CallerAnswer =
  | { op: "model_reply"; request_id: string; body: Exchange }
  | { op: "permit_reply"; request_id: string; body: { granted: boolean } }
  | { op: "slots_reply"; request_id: string; body: { held: number } }
  | { op: "version_reply"; request_id: string; body: { version: number | null } }
  | { op: "admit_reply"; request_id: string; body: Grant | null };

const CALLER_ANSWERS: ReadonlySet<string> = new Set([
  "model_reply",
  "permit_reply",
  "slots_reply",
  "version_reply",
  "admit_reply",
]);

export function isCallerAnswer(frame: { op: string }): frame is CallerAnswer {
  return CALLER_ANSWERS.has(frame.op);
}

/** Everything that goes up to a caller. `cancel` takes a question back. */
export type ToCaller =
  | CallerQuestion
  | { op: "admit_end"; request_id: string; body: AdmissionEnd }
  | { op: "notice"; body: { call_id: string; notice: Notice } }
  | { op: "cancel"; request_id: string };

const TO_CALLER: ReadonlySet<string> = new Set([
  "model_call",
  "permit",
  "slots",
  "version",
  "admit",
  "admit_end",
  "notice",
  "cancel",
]);

export function isToCaller(frame: { op: string }): frame is ToCaller {
  return TO_CALLER.has(frame.op);
}

/** What a worker, a host and a node all take. */
export type ToServer =
  | RequestFrame
  | CallerAnswer
  // `settings` is `CallSettings` as JSON.
  | { op: "open"; body: { call_id: string; settings: string } }
  | { op: "release"; body: { call_id: string } }
  | { op: "cancel"; request_id: string };

export type Answer = Buffer | string | Description;

/** What a worker, a host and a node all send. */
export type FromServer =
  | ToCaller
  | { op: "progress"; request_id: string; body: DescribeProgress }
  | { op: "result"; request_id: string; attempt: number; body: Answer }
  | { op: "error"; request_id: string; attempt: number; body: ErrorRecord };

/** Holds a session open until it is cancelled. Its steps carry its `request_id`. */
export type SessionRequest = { op: "session"; body: { call_id: string } };

export type ToWorker =
  | ToServer
  | (SessionRequest & RequestHeader)
  // A `SessionCommand` as JSON.
  | { op: "step"; request_id: string; body: string }
  // `config` is `WorkerConfig` as JSON.
  | { op: "start"; body: { protocol: number; config: string } }
  | { op: "close" };

export type FromWorker =
  | FromServer
  // `info` is `EnvInfo` as JSON.
  | { op: "ready"; body: { protocol: number; capabilities: string[]; info: string } }
  | { op: "start_failed"; body: ErrorRecord }
  // A `SessionReply`, or `{ error }`, as JSON.
  | { op: "stepped"; request_id: string; body: string }
  | { op: "beat"; body: { memory_bytes: number; busy_ms: number; idle_ms: number } }
  | { op: "replies"; request_id: string; body: ReplyUpdate }
  // The environment's Python process has stalled, although the worker's own event loop still turns.
  | { op: "stalled" }
  | { op: "building"; body: boolean }
  | { op: "closed"; body: ErrorRecord | null };
