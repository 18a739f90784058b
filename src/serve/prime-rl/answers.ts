// What a request is answered with: a delta for each trace of a run, and then one reply.
import { randomUUID } from "node:crypto";
import { packr } from "../../backend/protocol/frames.js";
import { isObject } from "../../core/json.js";
import type { TaskData } from "./requests.js";
import type { Trace } from "./traces.js";

export type Answer = [kind: "delta" | "reply", body: Buffer][];

export interface Failure {
  code: string;
  message: string;
  stack?: string;
}

/** An episode is the run of one task in one environment. */
export interface EpisodeOrigin {
  envId: string;
  task: TaskData;
}

export function success(fields: object = {}): Answer {
  return [["reply", pack({ success: true, ...fields })]];
}

/** The client raises this as an error. It is for a request that names no task, or whose sender wants no episode. */
export function refusal({ code, message }: Failure): Answer {
  return [["reply", pack({ success: false, error: `${code}: ${message}` })]];
}

export function scoredEpisode(origin: EpisodeOrigin, traces: readonly Trace[]): Answer {
  const head = headOf(origin);
  const named = traces.map((trace) => ({ id: newId(), trace }));
  const deltas = named.map(({ id, trace }): Answer[number] => [
    "delta",
    pack({ trace: id, open: { id, task: head.task }, ...trace }),
  ]);
  const sizes = named.map(({ id, trace }) => ({ id, nodes: trace.nodes.length, calls: trace.calls.length }));
  return [...deltas, ...success({ head: { ...head, ok: true }, traces: sizes })];
}

/** It has no trace, because verifiers gives even a failed trace a reward, of 0. */
export function failedEpisode(origin: EpisodeOrigin, { code, message, stack }: Failure): Answer {
  const errors = [{ type: code, message, traceback: stack ?? null }];
  return success({ head: { ...headOf(origin), ok: false, is_timeout: code === "TIMEOUT", errors }, traces: [] });
}

/** prime-rl stops if an episode's key and hash are not those of its task, and the taskset puts both in the data. */
function headOf({ envId, task }: EpisodeOrigin): { id: string; env: object; task: object } {
  return {
    id: newId(),
    env: { id: envId },
    task: { type: "RollpoolTask", data: task, key: task.key, hash: task.input_hash },
  };
}

function newId(): string {
  return randomUUID().replaceAll("-", "");
}

function pack(body: object): Buffer {
  return packr.pack(wellFormed(body));
}

/** A text that was cut inside a character has no UTF-8 form, and Python would refuse the whole body for it. */
function wellFormed(value: unknown): unknown {
  if (typeof value === "string") return value.replace(/\p{Surrogate}/gu, "\uFFFD");
  if (Array.isArray(value)) return value.map(wellFormed);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [wellFormed(key), wellFormed(item)]));
}
