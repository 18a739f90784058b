import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { MAX_BYTES } from "../../core/limits.js";
import { decodeFrame, encodeFrames, FrameReader, type Header } from "../protocol/frames.js";
import { DATA_TTL_MS } from "./keys.js";

const READ_AT_ONCE = 64;
const BLOCK_S = 5;

/** Results and relayed calls travel as frames on lists, because a job's own data and result are JSON. */
export function post(redis: Redis, inbox: string, frame: Header): Promise<unknown> {
  return redis
    .multi()
    .rpush(inbox, encodeFrames([frame]))
    .pexpire(inbox, DATA_TTL_MS)
    .exec();
}

/** Reads until the connection, which it blocks, is ended. A frame that cannot be read is left out, like a lost one. */
export async function readInbox(redis: Redis, inbox: string, receive: (frame: Header) => void): Promise<void> {
  while (redis.status !== "end") {
    try {
      const [, first] = (await redis.blpopBuffer(inbox, BLOCK_S)) ?? [];
      if (!first) continue;
      for (let some: Buffer[] | null = [first]; some; some = await redis.lpopBuffer(inbox, READ_AT_ONCE))
        for (const bytes of some) for (const frame of framesIn(bytes)) receive(frame);
    } catch {
      await sleep(100, undefined, { ref: false });
    }
  }
}

function framesIn(bytes: Buffer): Header[] {
  try {
    return new FrameReader(MAX_BYTES).push(bytes).map((raw) => decodeFrame(raw));
  } catch {
    return [];
  }
}
