import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { z } from "zod";
import { readNodes } from "../../backend/cluster/node-status.js";
import type { RedisKeys } from "../../backend/cluster/redis-keys.js";
import { NODE_TTL_MS } from "../../backend/cluster/timing.js";
import { closed } from "../../core/errors.js";
import { tryParseJson } from "../../core/json.js";
import type { SelectionRequest } from "../../records/selection.js";

const POLL_MS = 250;

/** What a node has failed at: building the rows of a selection, or with null, keeping a worker running. */
export type Task = SelectionRequest | null;

const taskSchema = z
  .object({ split: z.enum(["train", "eval"]), shuffle_seed: z.int().nullable(), limit: z.int().min(1).nullable() })
  .nullable() satisfies z.ZodType<Task>;

interface InquiryParts {
  redis: Redis;
  keys: RedisKeys;
  nodeId: string;
  /** Tries a task on this node. Never rejects. */
  canDo(task: Task): Promise<boolean>;
}

/**
 * From a failure alone, a node cannot tell whether it is broken or the request is one that no node could serve. So it
 * opens an inquiry in Redis, and each other node tries the same task and writes down whether it could do it.
 */
export class Inquiries {
  readonly #parts: InquiryParts;
  /** This node's open inquiries, by their task as JSON. The jobs that failed at one task share an inquiry. */
  readonly #own = new Map<string, Promise<boolean>>();
  /** This node's findings in the open inquiries of others. A finding is undefined while its task is being tried. */
  readonly #findings = new Map<string, boolean | undefined>();
  #closed = false;

  constructor(parts: InquiryParts) {
    this.#parts = parts;
  }

  /** Rejects with `CLOSED` if this node closes before the others have answered. */
  canAnotherNodeDo(task: Task): Promise<boolean> {
    const text = JSON.stringify(task);
    let inquiry = this.#own.get(text);
    if (!inquiry) {
      inquiry = this.#inquire(text).finally(() => this.#own.delete(text));
      this.#own.set(text, inquiry);
    }
    return inquiry;
  }

  async #inquire(task: string): Promise<boolean> {
    const { redis, keys, nodeId } = this.#parts;
    const id = `${nodeId}.${randomUUID()}`;
    try {
      while (!this.#closed) {
        // The inquiry is written each time, so that it outlasts a restart of Redis.
        await redis.multi().hset(keys.inquiries, id, task).pexpire(keys.inquiries, NODE_TTL_MS).exec();
        const findings = await redis.hgetall(keys.findings(id));
        if (Object.values(findings).includes("true")) return true;
        const others = (await readNodes(redis, keys)).filter((node) => node.id !== undefined && node.id !== nodeId);
        if (others.every((node) => (node.id ?? "") in findings)) return false;
        await sleep(POLL_MS);
      }
      throw closed();
    } finally {
      redis.hdel(keys.inquiries, id).catch(() => {});
    }
  }

  /** Starts on the tasks of new inquiries, and writes the findings that are ready. It is called at each heartbeat. */
  async answerOthers(): Promise<void> {
    const { redis, keys, nodeId } = this.#parts;
    const open = await redis.hgetall(keys.inquiries);
    for (const id of this.#findings.keys()) {
      if (!(id in open)) this.#findings.delete(id);
    }
    for (const [id, task] of Object.entries(open)) {
      if (id.startsWith(nodeId)) continue;
      if (this.#findings.has(id)) await this.#writeFinding(id);
      else this.#try(id, task).catch(() => {});
    }
  }

  async #try(id: string, text: string): Promise<void> {
    this.#findings.set(id, undefined);
    const task = taskSchema.safeParse(tryParseJson(text));
    this.#findings.set(id, task.success && (await this.#parts.canDo(task.data)));
    await this.#writeFinding(id);
  }

  async #writeFinding(id: string): Promise<void> {
    const { redis, keys, nodeId } = this.#parts;
    const finding = this.#findings.get(id);
    if (finding === undefined || this.#closed) return;
    await redis.multi().hset(keys.findings(id), nodeId, String(finding)).pexpire(keys.findings(id), NODE_TTL_MS).exec();
  }

  close(): void {
    this.#closed = true;
  }
}
