// The reasons for which a feed does not start, or stops.
import { RollpoolError } from "../../core/errors.js";
import type { FeedSource } from "./feed-source.js";
import type { CheckedBatches } from "./options.js";

export function checkPosition({ position, shuffleSeed, resume, runDir }: CheckedBatches, fingerprint: string): void {
  if (!position) return;
  if (position.dataset_fingerprint === fingerprint && position.shuffle_seed === (shuffleSeed ?? null)) return;
  const other = "of a feed with other rows or another shuffleSeed";
  const message = resume
    ? `The run in ${runDir} cannot be resumed, because the position is ${other}. Run it as it was, or use another directory.`
    : `That position is ${other}. Leave it out to start afresh.`;
  throw new RollpoolError("RUN_MISMATCH", message);
}

export function checkSources({ dropZeroAdvantage }: CheckedBatches, sources: readonly FeedSource[]): void {
  if (sources.length === 0) {
    throw new RollpoolError("DATASET_EMPTY", "Every source is held out, so there is nothing to train on.");
  }
  if (dropZeroAdvantage && sources.some(({ groupSize }) => groupSize < 2)) {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      "A group of one has no advantage, so dropZeroAdvantage needs rolloutsPerExample of 2 or more.",
    );
  }
}

export function noUsableGroups({ name, unusable }: FeedSource, maxUnusableGroups: number): RollpoolError {
  const { failed, zeroAdvantage, stale, lastError } = unusable;
  const ofSource = name === "" ? "" : ` of "${name}"`;
  const sentences = [
    `${maxUnusableGroups} groups in a row${ofSource} were of no use (maxUnusableGroups):`,
    `${failed} failed, and ${zeroAdvantage} had no advantage.`,
  ];
  if (stale > 0) sentences.push(`${stale} went stale twice before they ended: raise maxOffPolicySteps.`);
  if (lastError) sentences.push(`The last error: ${lastError.code}: ${lastError.message}`);
  return new RollpoolError("NO_USABLE_GROUPS", sentences.join(" "));
}
