import type { BatchFigures, BatchSummary } from "../../../records/batch.js";
import { type BatchPoint, gamingOverBatches } from "../../compare/gaming-over-batches.js";
import { Column } from "../portable/columns.js";
import type { BatchPlot, BatchPlots } from "../portable/shapes.js";

/** An environment may name any number of metrics and sources. Only this many of each are plotted. */
const MAX_PLOTS_OF_A_KIND = 40;
/** A plot cannot show more, and the rest would double the size of an answer. */
const DIGITS = 5;

function newColumn(): Column {
  return new Column(Float64Array, Number.NaN);
}

/** The scores of all the batches, or of one source's part of them. */
class Scores {
  readonly reward = newColumn();
  readonly groups = newColumn();
  readonly metrics = new Map<string, Column>();

  /** `keeps` says which metrics may be given a column. */
  set(at: number, figures: BatchFigures, keeps: (name: string) => boolean): void {
    this.reward.set(at, figures.avg_reward);
    this.groups.set(at, figures.num_examples);
    for (const [name, value] of Object.entries(figures.avg_metrics)) {
      if (!this.metrics.has(name) && keeps(name)) this.metrics.set(name, newColumn());
      this.metrics.get(name)?.set(at, value);
    }
  }

  /** The batches, of the first `count`, that have both a reward and this metric. */
  pointsOf(name: string, count: number): BatchPoint[] {
    const metric = this.metrics.get(name);
    const points = Array.from({ length: metric ? count : 0 }, (_, at) => {
      return { reward: this.reward.at(at), metric: metric?.at(at) ?? Number.NaN, groups: this.groups.at(at) };
    });
    return points.filter((point) => !Number.isNaN(point.reward + point.metric));
  }
}

/** A feed's figures over its batches, in a few bytes for each. */
export class BatchSeries {
  readonly #hidden: readonly string[];
  readonly #indexes: number[] = [];
  readonly #overall = new Scores();
  readonly #sources = new Map<string, Scores>();
  readonly #tokens = newColumn();
  readonly #turns = newColumn();
  readonly #staleness = newColumn();
  readonly #dropped = newColumn();
  readonly #leftOut = new Set<"metrics" | "sources">();

  constructor(hiddenMetrics: readonly string[]) {
    this.#hidden = hiddenMetrics;
  }

  add(index: number, summary: BatchSummary): void {
    const at = this.#indexes.length;
    const isHidden = (name: string): boolean => this.#hidden.includes(name);
    this.#indexes.push(index);
    this.#overall.set(at, summary, (name) => isHidden(name) || this.#hasRoom("metrics", this.#overall.metrics));
    for (const [name, figures] of Object.entries(summary.sources)) {
      if (!this.#sources.has(name) && this.#hasRoom("sources", this.#sources)) this.#sources.set(name, new Scores());
      this.#sources.get(name)?.set(at, figures, isHidden);
    }
    this.#tokens.set(at, summary.avg_completion_tokens);
    this.#turns.set(at, summary.avg_turns);
    this.#staleness.set(at, summary.avg_staleness);
    const dropped = Object.values(summary.num_dropped).reduce((sum, count) => sum + count, 0);
    this.#dropped.set(at, dropped);
  }

  #hasRoom(kind: "metrics" | "sources", kept: ReadonlyMap<string, unknown>): boolean {
    if (kept.size >= MAX_PLOTS_OF_A_KIND) this.#leftOut.add(kind);
    return kept.size < MAX_PLOTS_OF_A_KIND;
  }

  plots(): BatchPlots {
    const findings = this.#hidden.flatMap((name) => this.#findingsOf(name));
    const metrics = Array.from(this.#overall.metrics, ([name, column]) => {
      const hidden = this.#hidden.includes(name);
      const warned = findings.some(({ metric }) => metric === name);
      return { ...this.#plot(hidden ? `${name} (hidden)` : name, column), hidden, warned };
    });
    const tokens = this.#plot("Length, in tokens out", this.#tokens);
    const turns = this.#plot("Length, in turns", this.#turns);
    const dropped = this.#plot("Dropped groups", this.#dropped);
    const hasTokens = tokens.values.some((value) => value !== null);
    const plots = [
      this.#plot("Reward", this.#overall.reward),
      ...metrics.sort((a, b) => Number(b.hidden) - Number(a.hidden)).map(({ hidden: _, ...plot }) => plot),
      ...(hasTokens ? [tokens] : []),
      ...(!hasTokens || turns.values.some((value) => value !== 1) ? [turns] : []),
      this.#plot("Staleness, in versions", this.#staleness),
      ...(dropped.values.some((value) => value !== 0) ? [dropped] : []),
      ...Array.from(this.#sources, ([source, { reward }]) => ({
        ...this.#plot(`Reward of ${source}`, reward),
        source,
      })),
    ];
    const notes = Array.from(this.#leftOut, (kind) => `Only the first ${MAX_PLOTS_OF_A_KIND} ${kind} are plotted.`);
    return { indexes: [...this.#indexes], plots, findings, notes };
  }

  #plot(title: string, column: Column): BatchPlot {
    const values = this.#indexes.map((_, at) =>
      Number.isNaN(column.at(at)) ? null : Number(column.at(at).toPrecision(DIGITS)),
    );
    return { title, values, source: null, warned: false };
  }

  /** In a mix, one source's reward may rise while another has the metric, so each is tested by itself. */
  #findingsOf(metric: string): BatchPlots["findings"] {
    const messageOf = (scores: Scores): string | undefined =>
      gamingOverBatches(metric, scores.pointsOf(metric, this.#indexes.length));
    const sources = [...this.#sources];
    const ofSources = sources.flatMap(([source, scores]) => {
      const message = messageOf(scores);
      return message ? { metric, message: `In the source ${source}: ${message}` } : [];
    });
    if (ofSources.length > 0 || !sources.every(([, { metrics }]) => metrics.has(metric))) return ofSources;
    const message = messageOf(this.#overall);
    return message ? [{ metric, message }] : [];
  }
}
