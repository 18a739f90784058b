import { messageOf, RollpoolError } from "../../core/errors.js";
import { isObject, setOwn } from "../../core/json.js";
import { preview } from "../../core/validation.js";
import type { Warning } from "../../records/result.js";
import { DetailedScore } from "./detailed-score.js";
import { ScoreReport } from "./report.js";
import type { RewardEntry } from "./rubric.js";

interface Reasoned {
  score: unknown;
  reason?: string | null;
}

/** Any other key would be lost, so an object that has one is no score. */
function isReasoned(value: unknown): value is Reasoned {
  if (!isObject(value) || !("score" in value) || typeof (value.reason ?? "") !== "string") return false;
  return Object.keys(value).every((key) => key === "score" || key === "reason");
}

function advice(value: unknown): string {
  return isObject(value) && "score" in value ? " An object may have only score, and a reason that is text." : "";
}

/** One rollout's scores, as they come in. */
export class ScoreSheet {
  readonly #entries: readonly RewardEntry[];
  readonly #scores = new Map<RewardEntry, number | null>();
  /** These take the place of the first entry's own metric, if that entry gives a report. */
  readonly #reportedMetrics: Map<string, number | null> | undefined;
  /** The metrics that entries gave beside their scores. Most rubrics have none. */
  #extraMetrics: Map<string, number | null> | undefined;
  readonly warnings: Warning[] = [];
  /** The reasons that entries gave with their scores. */
  readonly reasons: [name: string, reason: string][] = [];
  /** The names of the entries that failed. */
  readonly failed: string[] = [];

  constructor(entries: readonly RewardEntry[], reportedMetrics?: readonly string[]) {
    this.#entries = entries;
    this.#reportedMetrics = reportedMetrics && new Map(reportedMetrics.map((name) => [name, null]));
  }

  /** Records an entry's score with what its scorers noted, unless it gives a reason of its own. */
  recordWithReasons(entry: RewardEntry, value: unknown, noted: readonly string[]): void {
    const hasOwnReason = isReasoned(value) && Boolean(value.reason);
    if (noted.length > 0 && !hasOwnReason) this.reasons.push([entry.name, noted.join("\n")]);
    this.record(entry, value);
  }

  /** Records an entry's score. A value that is no score counts as a failure of the entry. Adding 0 turns -0 into 0. */
  record(entry: RewardEntry, value: unknown): void {
    if (value === null) this.#scores.set(entry, null);
    else if (typeof value === "boolean" || Number.isFinite(value)) this.#scores.set(entry, Number(value) + 0);
    else if (ScoreReport.is(value)) this.#recordReport(entry, value);
    else if (DetailedScore.is(value)) this.#recordDetailed(entry, value);
    else if (isReasoned(value)) this.#recordReasoned(entry, value);
    else this.fail(entry, `it returned ${preview(value)}, and not a finite number, a boolean or null.${advice(value)}`);
  }

  #recordReasoned(entry: RewardEntry, { score, reason }: Reasoned): void {
    if (reason) this.reasons.push([entry.name, reason]);
    this.record(entry, score);
  }

  #recordReport(entry: RewardEntry, { reward, metrics, failures }: ScoreReport): void {
    // A report names only the metrics that apply to its rollout.
    this.#reportedMetrics?.clear();
    for (const [name, value] of Object.entries(metrics)) this.#reportedMetrics?.set(name, value);
    for (const { name } of failures) this.#reportedMetrics?.set(name, null);
    for (const { name, hasWeight, thrown } of failures) this.#noteFailure(name, hasWeight, thrown);
    this.#scores.set(entry, reward + 0);
  }

  #recordDetailed(entry: RewardEntry, { outcome, metrics }: DetailedScore): void {
    for (const [name, value] of Object.entries(metrics)) {
      this.#extraMetrics ??= new Map();
      this.#extraMetrics.set(name, value);
    }
    if ("thrown" in outcome) this.fail(entry, outcome.thrown);
    else this.record(entry, outcome.score);
  }

  /** Records that an entry failed. It throws if the entry has a weight. Otherwise the score is null, with a warning. */
  fail(entry: RewardEntry, thrown: unknown): void {
    this.#noteFailure(entry.name, entry.weight !== 0, thrown);
    this.#scores.set(entry, null);
  }

  #noteFailure(name: string, hasWeight: boolean, thrown: unknown): void {
    const message = messageOf(thrown);
    this.failed.push(name);
    if (hasWeight) {
      throw new RollpoolError("REWARD_FAILED", `The reward "${name}" failed: ${message}`, { cause: thrown });
    }
    this.warnings.push({ code: "METRIC_FAILED", name, message });
  }

  unscored(): RewardEntry[] {
    return this.#entries.filter((entry) => !this.#scores.has(entry));
  }

  metrics(): Record<string, number | null> {
    const metrics: Record<string, number | null> = {};
    for (const [name, value] of this.#reportedMetrics ?? []) setOwn(metrics, name, value);
    const entries = this.#reportedMetrics ? this.#entries.slice(1) : this.#entries;
    for (const entry of entries) setOwn(metrics, entry.name, this.#scores.get(entry) ?? null);
    for (const [name, value] of this.#extraMetrics ?? []) {
      setOwn(metrics, Object.hasOwn(metrics, name) ? `${name}_logged` : name, value);
    }
    return metrics;
  }

  /** The weighted sum, or null if nothing weighted applied. */
  reward(): number | null {
    let reward: number | null = null;
    for (const entry of this.#entries) {
      const score = this.#scores.get(entry) ?? null;
      if (score !== null && entry.weight !== 0) reward = (reward ?? 0) + entry.weight * score;
    }
    if (reward === null || Number.isFinite(reward)) return reward;
    throw new RollpoolError("REWARD_FAILED", "The weighted sum of the rewards is not a finite number.");
  }
}

/** Each reward minus the mean of the scored ones; all null when fewer than two were scored. */
export function advantages(rewards: readonly (number | null)[]): (number | null)[] {
  const scored = rewards.filter((reward) => reward !== null);
  const [first] = scored;
  if (first === undefined || scored.length < 2) return rewards.map(() => null);
  // Summing differences keeps equal rewards at exactly zero advantage.
  const mean = first + scored.reduce((sum, reward) => sum + (reward - first), 0) / scored.length;
  return rewards.map((reward) => (reward === null ? null : reward - mean));
}
