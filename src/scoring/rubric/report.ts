const MARKER = Symbol.for("rollpool.score-report.1");

/** One function of the other rubric that gave no score. */
export interface ReportedFailure {
  name: string;
  hasWeight: boolean;
  thrown: unknown;
}

/**
 * What another framework's whole rubric made of one rollout. That rubric may weigh its functions in any way, so a
 * single entry stands for it, and returns this in place of a score.
 */
export class ScoreReport {
  readonly reward: number;
  readonly metrics: Record<string, number | null>;
  readonly failures: readonly ReportedFailure[];

  constructor(reward: number, metrics: Record<string, number | null>, failures: readonly ReportedFailure[]) {
    this.reward = reward;
    this.metrics = metrics;
    this.failures = failures;
    Object.defineProperty(this, MARKER, { value: true });
  }

  /** Unlike `instanceof`, this also knows the reports of another installed copy. */
  static is(value: unknown): value is ScoreReport {
    return typeof value === "object" && value !== null && MARKER in value;
  }
}
