import type { RollpoolError } from "../../core/errors.js";
import type { Call } from "../../records/call.js";
import type { Answer, Request, SessionRequest } from "../protocol/messages.js";
import type { Job, JobKind } from "./job.js";

export type JobRequest = Request | SessionRequest;

/** A job, with what the pool needs to send it and to settle it. */
export interface PendingJob extends Job {
  requestId: string;
  /** The number that a tracing worker notes while this job's code runs. */
  traceId: number;
  request: JobRequest;
  call: Call | undefined;
  resolve(answer: Answer): void;
  reject(error: RollpoolError): void;
}

export function kindOf(request: JobRequest): JobKind {
  if (request.op === "run_group") return "group";
  return request.op === "session" ? "session" : "lookup";
}

export function needsDataset(request: JobRequest): boolean {
  return request.op !== "run_group" || request.body.group.kind === "play_row";
}

/** Whether a request only records the error of a group that took its workers down. */
export function recordsFailure(request: JobRequest): boolean {
  return request.op === "run_group" && request.body.group.kind === "fail";
}
