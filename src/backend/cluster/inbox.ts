import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { MAX_BYTES } from "../../core/limits.js";
import { decodeFrame, encodeFrames, FrameReader, type Header } from "../protocol/frames.js";
import { DATA_TTL_MS } from "./timing.js";

const READ_AT_ONCE = 64;
const BLOCK_SECONDS = 5;
const RETRY_MS = 100;

/** An inbox is a Redis list of frames. Results travel through one because they are bytes, and BullMQ carries only JSON. */
export function sendToInbox(redis: Redis, inbox: string, frame: Header): Promise<unknown> {
  return redis
    .multi()
    .rpush(inbox, encodeFrames([frame]))
    .pexpire(inbox, DATA_TTL_MS)
    .exec();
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
