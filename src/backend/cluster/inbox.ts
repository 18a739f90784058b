import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { MAX_BYTES } from "../../core/limits.js";
import { decodeFrame, encodeFrames, FrameReader, type Header } from "../protocol/frames.js";
import { refusalIn } from "./redis-faults.js";
import { DATA_TTL_MS, HEARTBEAT_MS } from "./timing.js";

const READ_AT_ONCE = 64;
const BLOCK_SECONDS = 5;
const RETRY_MS = 100;

interface Delivery {
  inbox: string;
  bytes: Buffer;
  expiresAt: number;
  done(): void;
}

/**
 * An inbox is a Redis list of frames. Results travel through one because they are bytes, and BullMQ carries only JSON.
 * While Redis refuses writes, as it does when it is full, frames wait here in order: many of them have been paid for.
 */
export class InboxWriter {
  readonly #redis: Redis;
  readonly #refused: Delivery[] = [];

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Resolves once the frame is in Redis, or has been given up. */
  async send(inbox: string, frame: Header): Promise<void> {
    const bytes = encodeFrames([frame]);
    if (this.#refused.length === 0 && (await this.#write(inbox, bytes)) !== "refused") return;
    await new Promise<void>((done) => {
      this.#refused.push({ inbox, bytes, expiresAt: performance.now() + DATA_TTL_MS, done });
      if (this.#refused.length === 1) void this.#writeRefused();
    });
  }

  async #writeRefused(): Promise<void> {
    for (let next = this.#refused[0]; next; next = this.#refused[0]) {
      while (performance.now() < next.expiresAt && (await this.#write(next.inbox, next.bytes)) === "refused") {
        await sleep(HEARTBEAT_MS, undefined, { ref: false });
      }
      this.#refused.shift();
      next.done();
    }
  }

  /** A frame that is lost with its connection needs no care, since a job is then added again and a question repeated. */
  async #write(inbox: string, bytes: Buffer): Promise<"written" | "refused" | "lost"> {
    try {
      await this.#redis.multi().rpush(inbox, bytes).pexpire(inbox, DATA_TTL_MS).exec();
      return "written";
    } catch (thrown) {
      return refusalIn(thrown) === undefined ? "lost" : "refused";
    }
  }
}

/** Reads an inbox until the connection is ended. Reading blocks the connection, so nothing else may use it. */
export async function readInbox(redis: Redis, inbox: string, receive: (frame: Header) => void): Promise<void> {
  while (redis.status !== "end") {
    try {
      const [, first] = (await redis.blpopBuffer(inbox, BLOCK_SECONDS)) ?? [];
      if (!first) continue;
      let entries: Buffer[] | null = [first];
      while (entries) {
        for (const frame of entries.flatMap(framesIn)) receive(frame);
        entries = await redis.lpopBuffer(inbox, READ_AT_ONCE);
      }
    } catch {
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
}

/** A frame that cannot be read is treated like one that was lost. */
function framesIn(bytes: Buffer): Header[] {
  try {
    return new FrameReader(MAX_BYTES).push(bytes).map((raw) => decodeFrame(raw));
  } catch {
    return [];
  }
}
