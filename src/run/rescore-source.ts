// What the command and the library both do before they rescore a run.

import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { RollpoolError } from "../core/errors.js";
import type { Metadata } from "../records/metadata.js";
import { requireFinished } from "../store/saved-groups.js";

/** Built-ins whose state follows from the seed and the replies, and whose steps touch nothing else. */
const ALWAYS_REPLAYED = ["catch", "echo", "sudoku", "wordle"];

export function isAlwaysReplayed(envId: string): boolean {
  return ALWAYS_REPLAYED.includes(envId);
}

/** Opens the run to rescore. `targets` are the options that may name the new run's folder. */
export function openForRescoring(path: string, targets: readonly unknown[]): { dir: string; metadata: Metadata } {
  const dir = resolve(path);
  const metadata = requireFinished(dir);
  for (const target of targets) {
    if (typeof target === "string" && existsSync(target) && realpathSync(target) === realpathSync(dir)) {
      const message = "Rescoring leaves the old run as it is. Name another folder for the new one.";
      throw new RollpoolError("INVALID_OPTIONS", message);
    }
  }
  return { dir, metadata };
}
