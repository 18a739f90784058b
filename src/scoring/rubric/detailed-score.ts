const MARKER = Symbol.for("rollpool.detailed-score.1");

type Outcome = { score: number | null } | { thrown: unknown };

/**
 * What an entry returns in place of a score when it stands for another framework's reward function.
 * With it, a `scoreGroup` entry can fail one rollout and not the others, and can add metrics of its own.
 */
export class DetailedScore {
  readonly outcome: Outcome;
  readonly metrics: Record<string, number | null>;

  constructor(outcome: Outcome, metrics: Record<string, number | null>) {
    this.outcome = outcome;
    this.metrics = metrics;
    Object.defineProperty(this, MARKER, { value: true });
  }

  /** Unlike `instanceof`, this also knows the scores of another installed copy. */
  static is(value: unknown): value is DetailedScore {
    return typeof value === "object" && value !== null && MARKER in value;
  }
}
