import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import type { InboxWriter } from "../../backend/cluster/inbox.js";
import { mismatchOf, type NodeIdentity } from "../../backend/cluster/node-identity.js";
import { refusalIn } from "../../backend/cluster/redis-faults.js";
import type { RedisKeys } from "../../backend/cluster/redis-keys.js";
import { DATA_TTL_MS } from "../../backend/cluster/timing.js";
import { BackendServer } from "../../backend/protocol/backend-server.js";
import type {
  Answer,
  CallerAnswer,
  CallerQuestion,
  FromServer,
  RequestFrame,
} from "../../backend/protocol/messages.js";
import type { FromHost } from "../../backend/protocol/network.js";
import { closed, RollpoolError } from "../../core/errors.js";
import type { Capabilities } from "../../records/capabilities.js";
import type { SelectionRequest } from "../../records/selection.js";
import { readCallSettings } from "../core/call-settings.js";
import type { ClientBackend } from "../core/client-backend.js";
import type { ModelAllowlist } from "../core/model-allowlist.js";
import type { DataCheck } from "./data-check.js";
import type { Diagnosis } from "./diagnosis.js";

/** A call whose settings are missing is not ended at once, since after Redis restarts its client writes them again. */
const MAX_MISSING_BEATS = 4;
const NO_ANSWERS = new Set(["CLOSED", "CANCELLED", "NODE_MISMATCH"]);

export interface NodeParts {
  redis: Redis;
  keys: RedisKeys;
  inboxes: InboxWriter;
  nodeId: string;
  identity: NodeIdentity;
  allowlist: ModelAllowlist;
  dataCheck: DataCheck;
  diagnosis: Diagnosis;
  newClientBackend(): ClientBackend;
  /** Called when the node turns out not to match its queue, or to be broken. */
  onMismatch(error: RollpoolError): void;
}

interface Job {
  frame: RequestFrame;
  /** The identity that the client expects of a node. */
  identity: NodeIdentity;
  /** The call that the request belongs to, with its settings as JSON. A request to describe has none. */
  call: { id: string; settings: string } | undefined;
}

/** One client of the cluster, as a node sees it: its open calls, its running jobs and the questions put to it. */
export class ServedClient {
  readonly #node: NodeParts;
  readonly #id: string;
  readonly #backend: ClientBackend;
  readonly #server: BackendServer;
  /** Each open call, with the heartbeats in a row at which its settings were missing from Redis. */
  readonly #openCalls = new Map<string, number>();
  readonly #runningJobs = new Set<string>();
  /** The running jobs that have been handed to the pool, and so may have begun. */
  readonly #begunJobs = new Set<string>();
  /** The write that tells the client how a job ended. The job is not finished until that write has reached Redis. */
  readonly #outcomeWrites = new Map<string, Promise<unknown>>();
  readonly #unanswered = new Map<string, CallerQuestion>();
  #reconnections = "0";
  #isClosed = false;

  constructor(node: NodeParts, clientId: string, capabilities: Capabilities) {
    this.#node = node;
    this.#id = clientId;
    this.#backend = node.newClientBackend();
    this.#server = new BackendServer(this.#backend, {
      send: (frame) => this.#send(frame),
      capabilities,
      // The client finds this node's inbox by the first part of a question's id.
      idPrefix: `${node.nodeId}.${randomUUID().slice(-6)}.`,
    });
  }

  get isIdle(): boolean {
    return this.#openCalls.size === 0 && this.#runningJobs.size === 0;
  }

  async run(job: Job): Promise<void> {
    const jobId = job.frame.request_id;
    // After Redis restarts, the client adds its jobs again, and some of them are still running here.
    if (this.#runningJobs.has(jobId)) return;
    this.#runningJobs.add(jobId);
    await this.#server.answer(job.frame, () => this.#serve(job).catch(giveBackIfRedisRefused));
    await this.#outcomeWrites.get(jobId);
    this.#outcomeWrites.delete(jobId);
    this.#runningJobs.delete(jobId);
    this.#begunJobs.delete(jobId);
  }

  async #serve({ frame, identity, call }: Job): Promise<Answer> {
    const mismatch = mismatchOf(this.#node.identity, identity);
    if (mismatch) throw mismatch;
    if (call && !this.#openCalls.has(call.id)) {
      this.#server.open(call.id, readCallSettings(call.settings, this.#backend, this.#node.allowlist));
      this.#openCalls.set(call.id, 0);
    }
    const selection = this.#selectionOf(frame);
    try {
      return await this.#serveWithDataCheck(frame, selection);
    } catch (thrown) {
      throw RollpoolError.is(thrown) ? await this.#node.diagnosis.judge(thrown, selection) : thrown;
    }
  }

  /** Returns undefined for a request that brings its own rows. */
  #selectionOf(frame: RequestFrame): SelectionRequest | undefined {
    if (frame.op === "describe") return frame.body.selection;
    const { selection } = this.#server.call(frame.body.call_id).settings;
    if (!selection || (frame.op === "run_group" && frame.body.group.kind !== "play_row")) return undefined;
    return { split: selection.split, shuffle_seed: selection.shuffle_seed, limit: selection.count };
  }

  async #serveWithDataCheck(frame: RequestFrame, selection: SelectionRequest | undefined): Promise<Answer> {
    const { dataCheck } = this.#node;
    if (frame.op === "describe") {
      const description = await this.#server.describe(frame.request_id, frame.body);
      await dataCheck.record(frame.body.selection, description);
      return description;
    }
    if (selection) await dataCheck.confirm(selection);
    if (this.#isClosed) throw closed();
    this.#begunJobs.add(frame.request_id);
    return this.#server.serve(frame);
  }

  #send(frame: FromServer): void {
    if (frame.op === "result") {
      this.#outcomeWrites.set(frame.request_id, this.#write(frame));
    } else if (frame.op === "error") {
      this.#outcomeWrites.set(frame.request_id, this.#reportError(frame));
    } else {
      if (frame.op === "cancel" || frame.op === "admit_end") this.#unanswered.delete(frame.request_id);
      else if (frame.op !== "notice" && frame.op !== "progress") this.#unanswered.set(frame.request_id, frame);
      void this.#write(frame);
    }
  }

  /** An error that another node would not have is no answer. The client finds the job gone, and adds it again. */
  async #reportError(frame: Extract<FromServer, { op: "error" }>): Promise<void> {
    const { redis, keys } = this.#node;
    const { code, message } = frame.body;
    if (!NO_ANSWERS.has(code ?? "")) {
      await this.#write(frame);
      return;
    }
    // If the client still wants a cancelled job, then this node's shutdown or the client's long silence cut it short.
    if (code === "CANCELLED" || this.#begunJobs.has(frame.request_id)) {
      await redis.set(keys.interrupted(frame.request_id), frame.attempt, "PX", DATA_TTL_MS).catch(() => {});
    }
    if (code === "NODE_MISMATCH") {
      const written = this.#write({ op: "refused", body: { code, message } });
      this.#node.onMismatch(new RollpoolError(code, message));
      await written;
    }
  }

  #write(frame: FromServer | FromHost): Promise<unknown> {
    const { inboxes, keys } = this.#node;
    return inboxes.send(keys.inbox(this.#id), frame);
  }

  /** An answer to a question that was put to another client is ignored. */
  receive(answer: CallerAnswer): void {
    if (this.#unanswered.delete(answer.request_id)) this.#server.handle(answer);
  }

  cancel(jobId: string): void {
    this.#backend.cancel(jobId);
  }

  /** A question or its answer may be lost whenever either side's connection to Redis breaks. */
  repeatQuestions(): void {
    for (const question of this.#unanswered.values()) void this.#write(question);
  }

  /** Reads from Redis which jobs the client has cancelled, which calls it has ended, and whether it has reconnected. */
  async catchUp(): Promise<void> {
    const { redis, keys } = this.#node;
    const callIds = [...this.#openCalls.keys()];
    const jobIds = [...this.#runningJobs];
    const [reconnections, ...values] = await redis.mget([
      keys.reconnections(this.#id),
      ...callIds.map((callId) => keys.callSettings(callId)),
      ...jobIds.map((jobId) => keys.cancelled(jobId)),
    ]);
    const cancellations = values.slice(callIds.length);
    for (const [index, jobId] of jobIds.entries()) {
      if (cancellations[index] !== null) this.cancel(jobId);
    }
    for (const [index, callId] of callIds.entries()) {
      if (values[index] === null) this.#noteMissingSettings(callId);
      else this.#openCalls.set(callId, 0);
    }
    if (reconnections && reconnections !== this.#reconnections) {
      this.#reconnections = reconnections;
      this.repeatQuestions();
    }
  }

  #noteMissingSettings(callId: string): void {
    const missingBeats = (this.#openCalls.get(callId) ?? 0) + 1;
    if (missingBeats <= MAX_MISSING_BEATS) {
      this.#openCalls.set(callId, missingBeats);
      return;
    }
    this.#openCalls.delete(callId);
    this.#server.handle({ op: "release", body: { call_id: callId } });
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#backend.close();
  }
}

/** The job goes back to its client, which finds out for itself what is wrong with Redis. */
function giveBackIfRedisRefused(thrown: unknown): never {
  throw refusalIn(thrown) === undefined ? thrown : closed();
}
