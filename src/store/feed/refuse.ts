import { RollpoolError } from "../../core/errors.js";
import type { RunHeader } from "../../records/metadata.js";

export const NOT_COMPARED = "be compared or ranked: its weights changed as it ran. Evaluate a checkpoint instead";

/** Throws if the run is a feed's record. `cannot` completes "it cannot", and gives the reason. */
export function refuseFeed(dir: string, { method }: Pick<RunHeader, "method">, cannot: string): void {
  if (method !== "batches") return;
  throw new RollpoolError("INVALID_OPTIONS", `${dir} is a feed's record, so it cannot ${cannot}.`);
}
