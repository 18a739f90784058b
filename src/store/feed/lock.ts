import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RollpoolError } from "../../core/errors.js";
import { lockDirectory, type Stoppable } from "../../core/file-lock.js";
import { METADATA } from "../files.js";

/** A feed has this file open while it counts its batches, which takes seconds after a long run. */
export const FINISHING = `${METADATA}.tmp`;

const RETRY_MS = 100;
/** These cover the moments before a feed begins to finish, and after it has. */
const SPARE_TRIES = 5;

/**
 * Takes the folder's lock, waiting for a feed that is finishing there. A Python trainer's last feed may still be at
 * that when the trainer starts the next, since it runs in another process.
 */
export async function lockOnceFinished(dir: string, abort: Stoppable): Promise<() => void> {
  for (let triesLeft = SPARE_TRIES; ; triesLeft--) {
    try {
      return await lockDirectory(dir, abort);
    } catch (thrown) {
      if (!RollpoolError.is(thrown) || thrown.code !== "RUN_LOCKED") throw thrown;
      if (existsSync(join(dir, FINISHING))) triesLeft = SPARE_TRIES;
      if (triesLeft === 0) throw thrown;
    }
    await sleep(RETRY_MS);
    abort.throwIfAborted();
  }
}
