import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { post } from "../../backend/cluster/inbox.js";
import { type Identity, jobSchema, type Keys, mismatchOf } from "../../backend/cluster/keys.js";
import { BackendServer } from "../../backend/protocol/backend-server.js";
import type { FromServer, RequestFrame } from "../../backend/protocol/messages.js";
import { type FromHost, toHostSchema } from "../../backend/protocol/network.js";
import { RollpoolError } from "../../core/errors.js";
import { wordingOf, words } from "../../core/wording.js";
import { type Capabilities, usableOverNetwork } from "../../records/capabilities.js";
import type { Share } from "../core/client-backend.js";
import type { Inbound } from "../core/inbound.js";
import type { DataCheck } from "./data-check.js";

/** After Redis has restarted, a caller needs a beat or two to write its keys again. */
const MISSING_BEATS = 4;

interface Caller {
  server: BackendServer;
  share: Share;
  /** Open calls, with the beats in a row at which their keys were missing. */
  calls: Map<string, number>;
  running: Set<string>;
  /** Model calls that it has not answered, to be sent again if they may have been lost. */
  asked: Map<string, FromServer>;
  connections: string | null;
  /** Whether the answer to each running job has reached Redis. */
  posted: Map<string, Promise<unknown>>;
}

interface NodeParts {
  redis: Redis;
  keys: Keys;
  identity: Identity;
  inbound: Inbound;
  data: DataCheck;
  newShare(): Share;
  /** This node does not belong to the queue. */
  refuse(why: RollpoolError): void;
}

/** What a node does with the jobs that BullMQ gives it. */
export class NodeWork {
  readonly id = randomUUID().slice(-12);
  readonly #parts: NodeParts;
  readonly #callers = new Map<string, Caller>();

  constructor(parts: NodeParts) {
    this.#parts = parts;
  }

  /** Resolves once its answer is in Redis. A job that nobody wants gets none; if it was wanted, its caller adds it again. */
  async run(data: unknown, timesStarted: number): Promise<void> {
    const { redis, keys, identity, inbound } = this.#parts;
    const job = jobSchema.safeParse(data).data;
    const frame = toHostSchema.safeParse(job?.frame).data;
    if (!job || !frame || !("attempt" in frame)) return;
    const id = frame.request_id;
    const callId = frame.op === "describe" ? undefined : frame.body.call_id;
    const [flag, settings] = await redis.mget(keys.of("cancelled", id), keys.of("call", callId ?? ""));
    const caller = this.#caller(job.caller, usableOverNetwork(job.capabilities));
    if (flag !== null || (callId && !settings) || caller.running.has(id)) return;
    caller.running.add(id);
    await caller.server.answer(frame, async () => {
      const mismatch = mismatchOf(identity, job.identity);
      if (mismatch) throw mismatch;
      if (callId && settings && !caller.calls.has(callId)) {
        caller.server.open(callId, inbound.settings(settings, caller.share.info, caller.share.limits));
        caller.calls.set(callId, 0);
      }
      return this.#serve(caller, { ...frame, attempt: frame.attempt + timesStarted - 1 });
    });
    await caller.posted.get(id);
    caller.posted.delete(id);
    caller.running.delete(id);
  }

  async #serve({ server }: Caller, frame: RequestFrame): ReturnType<BackendServer["serve"]> {
    try {
      const { data } = this.#parts;
      const selection = frame.op === "describe" ? null : server.call(frame.body.call_id).settings.selection;
      if (selection) await data.confirm({ ...selection, limit: selection.count });
      const answer = await server.serve(frame);
      if (frame.op === "describe" && typeof answer === "object" && "fingerprint" in answer)
        await data.record(frame.body.selection, answer);
      return answer;
    } catch (thrown) {
      // These are this machine's faults, and the caller must be told which machine.
      if (!RollpoolError.is(thrown) || !/^(DATASET_MISMATCH|NO_WORKERS|STARTUP_TIMEOUT)$/.test(thrown.code))
        throw thrown;
      throw new RollpoolError(thrown.code, words`On the node "${this.#parts.identity.node}": ${wordingOf(thrown)}`, {
        cause: thrown,
      });
    }
  }

  #caller(id: string, capabilities: Capabilities): Caller {
    const known = this.#callers.get(id);
    if (known) return known;
    const share = this.#parts.newShare();
    const server = new BackendServer(share, {
      send: (frame) => this.#send(id, caller, frame),
      capabilities,
      idPrefix: `${this.id}.${randomUUID().slice(-6)}.`,
    });
    const caller: Caller = {
      server,
      share,
      calls: new Map(),
      running: new Set(),
      asked: new Map(),
      connections: null,
      posted: new Map(),
    };
    this.#callers.set(id, caller);
    return caller;
  }

  #send(id: string, { asked, posted }: Caller, frame: FromServer): void {
    // Only this node's own shutdown, or its caller's silence, ends a job so. Another node will run it.
    if (frame.op === "error" && (frame.body.code === "CANCELLED" || frame.body.code === "CLOSED")) return;
    if (frame.op === "error" && frame.body.code === "NODE_MISMATCH") {
      const { code, message } = frame.body;
      const refused: FromHost = { op: "refused", body: { code, message } };
      posted.set(
        frame.request_id,
        post(this.#parts.redis, this.#parts.keys.of("inbox", id), refused).catch(() => {}),
      );
      this.#parts.refuse(new RollpoolError(code, message));
      return;
    }
    const sent = post(this.#parts.redis, this.#parts.keys.of("inbox", id), frame).catch(() => {});
    if (frame.op === "model_call" || frame.op === "permit") asked.set(frame.request_id, frame);
    else if (frame.op === "cancel") asked.delete(frame.request_id);
    else if (frame.op !== "notice") posted.set(frame.request_id, sent);
  }

  receive(given: unknown): void {
    const frame = toHostSchema.safeParse(given).data;
    if (frame?.op !== "model_reply" && frame?.op !== "permit_reply") return;
    for (const { server, asked } of this.#callers.values()) if (asked.delete(frame.request_id)) server.handle(frame);
  }

  cancel(jobId: string): void {
    for (const { share } of this.#callers.values()) share.cancel(jobId);
  }

  askAgain(): void {
    for (const [id, caller] of this.#callers) this.#askAgain(id, caller);
  }

  #askAgain(id: string, caller: Caller): void {
    for (const frame of [...caller.asked.values()]) this.#send(id, caller, frame);
  }

  /** Catches up with cancellations, ended calls and callers that have gone. */
  async check(): Promise<void> {
    const { redis, keys } = this.#parts;
    for (const [id, caller] of [...this.#callers]) {
      const [calls, jobs] = [[...caller.calls], [...caller.running]];
      const [connections = null, ...found] = await redis.mget([
        keys.of("caller", id),
        ...calls.map(([callId]) => keys.of("call", callId)),
        ...jobs.map((jobId) => keys.of("cancelled", jobId)),
      ]);
      for (const [at, jobId] of jobs.entries()) if (found[calls.length + at] !== null) caller.share.cancel(jobId);
      for (const [at, [call_id, missing]] of calls.entries()) {
        caller.calls.set(call_id, found[at] === null ? missing + 1 : 0);
        if (found[at] !== null || missing < MISSING_BEATS) continue;
        caller.calls.delete(call_id);
        caller.server.handle({ op: "release", body: { call_id } });
      }
      if (connections !== null && connections !== (caller.connections ?? "0")) this.#askAgain(id, caller);
      caller.connections = connections ?? caller.connections;
      if (caller.calls.size + caller.running.size === 0) this.#callers.delete(id);
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#callers.values(), ({ share }) => share.close()));
  }
}
