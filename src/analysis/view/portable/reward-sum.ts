// The sum that made a rollout's reward, for the page and for `rollpool show`.
import type { RubricWeights } from "../../../records/metadata.js";
import type { StoredResult } from "../../../records/result.js";

export interface RewardTerm {
  entry: string;
  /** Null if the entry did not apply, failed or never ran. */
  score: number | null;
  /** Null for a metric that is no entry of the rubric, and in a run that recorded no weights. */
  weight: number | null;
  /** The score times the weight, if both are known. */
  product: number | null;
  reason: string | null;
  /** Why an entry of weight 0 failed. The failure of any other is the rollout's `error`. */
  failure: string | null;
}

export interface RewardSum {
  /** In the rubric's order, and then the other metrics. */
  terms: RewardTerm[];
  /** The rewards that single steps gave. They count only through an entry, such as a `GymEnv`'s `step_rewards`. */
  stepRewards: number[];
  reward: number | null;
  /** False if the run has no weights, or if its weights do not give this reward, as after an accepted change. */
  addsUp: boolean;
}

type ScoredResult = Pick<StoredResult, "source" | "reward" | "metrics" | "reasons" | "warnings" | "before_scoring">;

const RELATIVE_TOLERANCE = 1e-9;

export function rewardSum(result: ScoredResult, run: Partial<RubricWeights>): RewardSum {
  const { reward } = result;
  const weights = weightsFor(result.source, run);
  const scores = new Map(Object.entries(result.metrics));
  const reasons = new Map(Object.entries(result.reasons ?? {}));
  const [first] = weights.keys();
  // A lone entry with no metric stands for another framework's scoring, such as a Harbor task's verifier.
  if (first !== undefined && weights.size === 1 && weights.get(first) === 1 && !scores.has(first)) {
    scores.set(first, reward);
  }
  const names = new Set([...weights.keys(), ...scores.keys(), ...reasons.keys()]);
  const terms = Array.from(names, (entry): RewardTerm => {
    const score = scores.get(entry) ?? null;
    const weight = weights.get(entry) ?? null;
    const failed = result.warnings.find(({ code, name }) => code === "METRIC_FAILED" && name === entry);
    return {
      entry,
      score,
      weight,
      // Adding 0 turns -0 into 0.
      product: score === null || weight === null ? null : score * weight + 0,
      reason: reasons.get(entry) ?? null,
      failure: failed?.message ?? null,
    };
  });
  const stepRewards = result.before_scoring?.step_rewards ?? [];
  return { terms, stepRewards, reward, addsUp: weights.size > 0 && (reward === null || isSumOf(terms, reward)) };
}

function weightsFor(source: string | null, run: Partial<RubricWeights>): Map<string, number | null> {
  const bySource = new Map(Object.entries(run.source_rubrics ?? {}));
  const own = source === null ? undefined : bySource.get(source);
  return new Map(Object.entries(own ?? run.rubric ?? {}));
}

function isSumOf(terms: readonly RewardTerm[], reward: number): boolean {
  const products = terms.map(({ product }) => product ?? 0);
  const total = products.reduce((sum, product) => sum + product, 0);
  const size = products.reduce((sum, product) => sum + Math.abs(product), Math.abs(reward));
  return Math.abs(total - reward) <= RELATIVE_TOLERANCE * size;
}
