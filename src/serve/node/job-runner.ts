import { jobSchema } from "../../backend/cluster/job-queue.js";
import { DATA_TTL_MS } from "../../backend/cluster/timing.js";
import { isCallerAnswer } from "../../backend/protocol/messages.js";
import { toHostSchema } from "../../backend/protocol/network.js";
import { usableOverNetwork } from "../../records/capabilities.js";
import { type NodeParts, ServedClient } from "./served-client.js";

/** Checks the jobs and frames that a node gets from Redis, and hands each to the `ServedClient` that it belongs to. */
export class JobRunner {
  readonly #node: NodeParts;
  readonly #clients = new Map<string, ServedClient>();

  constructor(node: NodeParts) {
    this.#node = node;
  }

  /**
   * Resolves once the job's answer is in Redis. A job that seems unwanted is dropped with no answer, which is safe
   * because a client that still wants it adds it again. `timesStarted` is above 1 if a node died while it had the job.
   */
  async run(data: unknown, timesStarted: number): Promise<void> {
    const { redis, keys } = this.#node;
    const job = jobSchema.safeParse(data).data;
    const frame = toHostSchema.safeParse(job?.frame).data;
    if (!job || !frame || !("attempt" in frame)) return;

    const callId = frame.op === "describe" ? undefined : frame.body.call_id;
    const [cancelled, settings] = await redis.mget(keys.cancelled(frame.request_id), keys.callSettings(callId ?? ""));
    const hasCallEnded = callId !== undefined && !settings;
    if (cancelled !== null || hasCallEnded) return;

    if (timesStarted > 1 && frame.op === "run_group" && job.capabilities?.includes("saved_replies")) {
      // The client has the replies that the dead node bought, and adds the job again with them.
      await redis.set(keys.interrupted(frame.request_id), frame.attempt + timesStarted - 2, "PX", DATA_TTL_MS);
      return;
    }

    await this.#clientOf(job.caller, job.capabilities).run({
      frame: { ...frame, attempt: frame.attempt + timesStarted - 1 },
      identity: job.identity,
      call: callId && settings ? { id: callId, settings } : undefined,
    });
  }

  #clientOf(id: string, capabilities: string[] | undefined): ServedClient {
    let client = this.#clients.get(id);
    if (!client) {
      client = new ServedClient(this.#node, id, usableOverNetwork(capabilities));
      this.#clients.set(id, client);
    }
    return client;
  }

  /** Takes a frame from the node's inbox, where clients put their answers to its questions. */
  receive(unchecked: unknown): void {
    const frame = toHostSchema.safeParse(unchecked).data;
    if (!frame || !isCallerAnswer(frame)) return;
    for (const client of this.#clients.values()) client.receive(frame);
  }

  cancel(jobId: string): void {
    for (const client of this.#clients.values()) client.cancel(jobId);
  }

  repeatQuestions(): void {
    for (const client of this.#clients.values()) client.repeatQuestions();
  }

  /** Catches up with what each client has written to Redis, and forgets the clients that have no work left here. */
  async catchUp(): Promise<void> {
    for (const [id, client] of [...this.#clients]) {
      await client.catchUp();
      if (client.isIdle) this.#clients.delete(id);
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#clients.values(), (client) => client.close()));
  }
}
