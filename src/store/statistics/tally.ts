import { entryOf } from "../../core/maps.js";
import { paidCallsOf } from "../../cost/charge.js";
import type { Metadata, RunHeader, Statistics, TimeSpent } from "../../records/metadata.js";
import type { Prices } from "../../records/price.js";
import type { Usage } from "../../records/result.js";
import type { SavedReply } from "../../records/saved-replies.js";
import { type Spending, STATE_MISSING, type Summary } from "../../records/summary.js";
import { CostTally } from "./costs.js";
import { FigureTally, increment } from "./figures.js";
import { histogram, NumberList } from "./numbers.js";
import { UsageTally } from "./usage.js";

interface Ending {
  totalMs: number;
  /** The wall time of a resumed run's earlier calls. */
  earlierMs?: number | undefined;
  /** How many rollouts were kept from them. */
  resumed: number;
  dir: string | null;
}

/** A run's statistics, fed one group at a time. The order of the groups changes nothing. */
export class Tally {
  readonly overall: FigureTally;
  readonly cost: CostTally;
  readonly #passThreshold: number;
  readonly #prices: Prices;
  readonly #sources = new Map<string, FigureTally>();
  readonly #stopConditions = new Map<string, number>();
  readonly #errors = new Map<string, number>();
  readonly #warnings = new Map<string, Statistics["warnings"][number]>();
  readonly #rewards = new NumberList();
  readonly #usage = new UsageTally();
  readonly #discardedUsage = new UsageTally();
  readonly #timeUs = { model: 0, env: 0, scoring: 0, waiting: 0, held: 0 };
  #discardedCalls = 0;
  #truncated = 0;
  #cacheHits = 0;

  constructor({ pass_threshold, prices }: Pick<RunHeader, "pass_threshold" | "prices">) {
    this.#passThreshold = pass_threshold;
    this.#prices = prices ?? {};
    this.overall = new FigureTally(pass_threshold);
    this.cost = new CostTally(prices);
  }

  add(group: readonly Summary[]): void {
    this.overall.add(group);
    const source = group[0]?.source ?? null;
    if (source !== null) entryOf(this.#sources, source, () => new FigureTally(this.#passThreshold)).add(group);
    for (const summary of group) {
      this.#addOutcome(summary);
      this.#addTokensAndTime(summary);
      this.cost.add(summary);
    }
  }

  /** Counts the model calls of a group that has no results yet. */
  addUnfinished(replies: readonly SavedReply[]): void {
    for (const { role, tokens, usage } of replies) {
      this.#usage.addCall(role, usage);
      this.cost.addCall({ role, tokens }, null);
    }
  }

  /** Counts the model calls of a feed's rollout that is in no batch. */
  addDiscarded(spending: Spending): void {
    this.#usage.add(spending.token_usage);
    this.#discardedUsage.add(spending.token_usage);
    for (const call of paidCallsOf(spending, this.#prices)) {
      // The tokens of any other call are in `token_usage`.
      const discarded = call.discarded ?? { usage: null };
      this.#addDiscardedCall(call.role, discarded.usage);
      this.cost.addCall({ ...call, discarded }, spending.source);
    }
  }

  #addDiscardedCall(role: string, usage: Usage | null): void {
    this.#discardedCalls++;
    this.#usage.addCall(role, usage);
    this.#discardedUsage.addCall(role, usage);
  }

  #addOutcome({ reward, error_code, stop_condition, is_truncated, warnings }: Summary): void {
    if (reward !== null) this.#rewards.push(reward);
    if (error_code !== null) increment(this.#errors, error_code);
    if (is_truncated) this.#truncated++;
    increment(this.#stopConditions, stop_condition);
    for (const { code, name, message } of warnings) {
      const seen = entryOf(this.#warnings, `${code} ${name}`, () => ({ code, name, message, count: 0 }));
      seen.count++;
      // The message that sorts first is kept, so that the order of arrival does not matter.
      if (message < seen.message) seen.message = message;
    }
  }

  #addTokensAndTime({ cache_hits, token_usage, paid_calls = [], time_us, held_us }: Summary): void {
    this.#cacheHits += cache_hits ?? 0;
    this.#usage.add(token_usage);
    for (const { role, discarded } of paid_calls) {
      if (discarded) this.#addDiscardedCall(role, discarded.usage);
    }
    this.#timeUs.model += time_us[0];
    this.#timeUs.env += time_us[1];
    this.#timeUs.scoring += time_us[2];
    this.#timeUs.waiting += time_us[3];
    this.#timeUs.held += held_us ?? 0;
  }

  statistics(): Statistics {
    const { rollouts, errors } = this.overall;
    return {
      ...this.overall.figures(),
      sources: Object.fromEntries(
        sortedByKey(this.#sources).map(([name, tally]) => [
          name,
          { ...tally.figures(), cost_usd: this.cost.ofSource(name) },
        ]),
      ),
      num_truncated: this.#truncated,
      stop_conditions: Object.fromEntries(sortedByKey(this.#stopConditions)),
      errors: Object.fromEntries(sortedByKey(this.#errors)),
      warnings: sortedByKey(this.#warnings)
        .map(([, warning]) => ({ ...warning }))
        // A missing state column is a mistake only if every rollout lacks it, and not because they all failed.
        .filter(({ code, count }) => code !== STATE_MISSING || (count >= rollouts && errors < rollouts)),
      reward_histogram: histogram(this.#rewards.sorted()),
      usage: this.#usage.total,
      cache_hits: this.#cacheHits,
      cost_usd: this.cost.total,
      cost_usd_by_role: this.cost.byRole(),
      discarded: { calls: this.#discardedCalls, usage: this.#discardedUsage.total, cost_usd: this.cost.discarded },
    };
  }

  timeSpent(): TimeSpent {
    const { model, env, scoring, waiting, held } = this.#timeUs;
    return {
      model_ms: model / 1000,
      env_ms: env / 1000,
      scoring_ms: scoring / 1000,
      waiting_ms: waiting / 1000,
      held_ms: held / 1000,
    };
  }

  metadata(header: RunHeader, ending: Ending): Metadata {
    const timing = { ...this.timeSpent(), total_ms: Math.round(ending.totalMs), earlier_ms: ending.earlierMs ?? 0 };
    return {
      ...header,
      ...this.statistics(),
      timing,
      num_resumed: ending.resumed,
      stray_errors: [],
      path_to_save: ending.dir,
    };
  }
}

function sortedByKey<V>(map: ReadonlyMap<string, V>): [string, V][] {
  return [...map].sort(([a], [b]) => (a < b ? -1 : 1));
}
