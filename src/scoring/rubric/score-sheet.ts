import { messageOf, RollpoolError } from "../../core/errors.js";
import { isObject, setOwn } from "../../core/json.js";
import { preview } from "../../core/validation.js";
import type { ActorOutcome, Warning } from "../../records/result.js";
import { type ActorScore, isActorScores } from "./actor-scores.js";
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

/** Returns undefined for a value that is no score. Adding 0 turns -0 into 0. */
function toScore(value: unknown): number | null | undefined {
  if (value === null) return null;
  return typeof value === "boolean" || Number.isFinite(value) ? Number(value) + 0 : undefined;
}

function describeNoScore(value: unknown): string {
  const advice =
    isObject(value) && "score" in value ? " An object may have only score, and a reason that is text." : "";
  return `it returned ${preview(value)}, and not a finite number, a boolean or null.${advice}`;
}

/** One rollout's scores, as they come in. */
export class ScoreSheet {
  readonly #entries: readonly RewardEntry[];
  readonly #scores = new Map<RewardEntry, number | null>();
  /** These take the place of the first entry's own metric, if that entry gives a report. */
  readonly #reportedMetrics: Map<string, number | null> | undefined;
  /** The metrics that entries gave beside their scores. Most rubrics have none. */
  #extraMetrics: Map<string, number | null> | undefined;
  /** What each `scoreActor` entry gave each actor. */
  #actorScores: Map<RewardEntry, Map<string, number | null>> | undefined;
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

  /** Records an entry's score. A value that is no score counts as a failure of the entry. */
  record(entry: RewardEntry, value: unknown): void {
    const score = toScore(value);
    if (score !== undefined) this.#scores.set(entry, score);
    else if (isActorScores(value)) this.#recordActors(entry, value.scores);
    else if (ScoreReport.is(value)) this.#recordReport(entry, value);
    else if (DetailedScore.is(value)) this.#recordDetailed(entry, value);
    else if (isReasoned(value)) this.#recordReasoned(entry, value);
    else this.fail(entry, describeNoScore(value));
  }

  /** The entry's own score is the mean of its actors'. */
  #recordActors(entry: RewardEntry, given: readonly ActorScore[]): void {
    const scores = new Map<string, number | null>();
    const reasons: string[] = [];
    for (const { actor, value, noted } of given) {
      const reasoned = isReasoned(value) ? value : { score: value };
      const score = toScore(reasoned.score);
      if (score === undefined) {
        this.fail(entry, `for the actor "${actor}", ${describeNoScore(reasoned.score)}`);
        return;
      }
      scores.set(actor, score);
      const reason = reasoned.reason || noted.join("\n");
      if (reason) reasons.push(`${actor}: ${reason}`);
    }
    if (reasons.length > 0) this.reasons.push([entry.name, reasons.join("\n")]);
    this.#actorScores ??= new Map();
    this.#actorScores.set(entry, scores);
    const numbers = [...scores.values()].filter((score) => score !== null);
    this.#scores.set(entry, numbers.length > 0 ? numbers.reduce((sum, score) => sum + score) / numbers.length : null);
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

  /** One actor's scores from the `scoreActor` entries. */
  metricsOf(actor: string): ActorOutcome["metrics"] {
    const entries = this.#entries.filter(({ scoreActor }) => scoreActor);
    return Object.fromEntries(entries.map((entry) => [entry.name, this.#scoreOf(entry, actor)]));
  }

  /** An entry that does not score actors gives its one score to them all. */
  #scoreOf(entry: RewardEntry, actor: string | undefined): number | null {
    const byActor = this.#actorScores?.get(entry);
    return (byActor && actor !== undefined ? byActor.get(actor) : this.#scores.get(entry)) ?? null;
  }

  /** The weighted sum for the rollout or for one actor, or null if nothing weighted applied. */
  reward(actor?: string): number | null {
    let reward: number | null = null;
    for (const entry of this.#entries) {
      const score = this.#scoreOf(entry, actor);
      if (score !== null && entry.weight !== 0) reward = (reward ?? 0) + entry.weight * score;
    }
    if (reward === null || Number.isFinite(reward)) return reward;
    throw new RollpoolError("REWARD_FAILED", "The weighted sum of the rewards is not a finite number.");
  }
}
