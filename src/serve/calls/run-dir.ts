import { join } from "node:path";
import { RollpoolError } from "../../core/errors.js";
import { option, words } from "../../core/wording.js";
import type { ServerSettings } from "../core/options.js";

const PLAIN_NAME = /^\w[\w.-]{0,99}$/;

/** Where a client's `run_dir` is on the host's disk. Only the program that started the host may name any path. */
export function runDirOnHost(runDir: string, { isOwned, feedsDir }: ServerSettings): string {
  if (isOwned) return runDir;
  if (feedsDir === undefined) {
    const advice = words`Start it with ${option("feedsDir")}, or run the environment on this machine with rollpool.load.`;
    throw new RollpoolError(
      "HOST_REFUSED",
      words`This host has no folder for feeds, so it takes no run_dir. ${advice}`,
    );
  }
  if (PLAIN_NAME.test(runDir)) return join(feedsDir, runDir);
  throw new RollpoolError(
    "INVALID_OPTIONS",
    'On a host, run_dir is a name inside its folder for feeds, such as "run-1": letters, digits, "_", "-" and ".".',
  );
}
