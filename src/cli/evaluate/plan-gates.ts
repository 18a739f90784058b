// Judges a finished run by a plan's floors and limits.
import { count } from "../../analysis/report/text.js";
import { suggest } from "../../core/validation.js";
import type { Bounds, PlanGates } from "../../plan/schema.js";
import type { Figures, Metadata } from "../../records/metadata.js";
import type { Verdict } from "../../store/gates.js";
import { type Gates, meanText, reaches, shareText, verdictOf } from "./gates.js";

/** The whole run, or one source of it. */
interface Subject {
  source: string | null;
  figures: Figures;
  /** The path of its table in the plan. */
  table: string;
  bounds: Bounds;
}

interface Limit {
  gate: string;
  share: number;
}

/**
 * Each limit holds for each source by itself, since a small source can fail whole and barely move the run's share.
 * `truncated` has the number of truncated rollouts in each source.
 */
export function planVerdicts(
  metadata: Metadata,
  gates: PlanGates,
  flags: Gates,
  truncated: ReadonlyMap<string | null, number>,
): Verdict[] {
  const ownBounds = new Map(Object.entries(gates.sources ?? {}));
  const bounds = { ...gates, ...(flags.minReward !== undefined && { min_reward: undefined }) };
  const whole: Subject = { source: null, figures: metadata, table: "gates", bounds };
  const floorsOf = (subject: Subject): Verdict[] => floorVerdicts(subject, metadata, errorLimit(subject, whole, flags));
  const ofSources = Object.entries(metadata.sources).flatMap(([source, figures]) => {
    const subject = { source, figures, table: `gates.sources.${source}`, bounds: ownBounds.get(source) ?? {} };
    const truncationLimit = limitOf("max_truncation_rate", subject, whole);
    return [
      errorVerdict(subject, errorLimit(subject, whole, flags)),
      ...(truncationLimit ? [truncationVerdict(subject, truncationLimit, truncated.get(source) ?? 0)] : []),
      ...floorsOf(subject),
    ];
  });
  const notRun = [...ownBounds.keys()].filter((source) => !Object.hasOwn(metadata.sources, source));
  return [...floorsOf(whole), ...ofSources, ...notRun.map(skippedVerdict)];
}

function limitOf(key: "max_error_rate" | "max_truncation_rate", ...subjects: Subject[]): Limit | undefined {
  for (const { table, bounds } of subjects) {
    const share = bounds[key];
    if (share !== undefined) return { gate: `${table}.${key}`, share };
  }
  return undefined;
}

function errorLimit(subject: Subject, whole: Subject, { maxErrorRate }: Gates): Limit {
  if (maxErrorRate !== undefined) return { gate: "--max-error-rate", share: maxErrorRate };
  return limitOf("max_error_rate", subject, whole) ?? { gate: "gates.max_error_rate", share: 0 };
}

function errorVerdict({ source, figures }: Subject, { gate, share }: Limit): Verdict {
  const { num_errors: errors, num_rollouts: rollouts, avg_reward, avg_metrics } = figures;
  const message = `In "${source}", ${shareText(errors, rollouts)} ended in an error, and ${gate} is ${share}.`;
  if (errors / rollouts > share) return verdictOf(gate, source, false, `${message} Add -R to run them again.`);
  const hasScore = [avg_reward, ...Object.values(avg_metrics)].some((mean) => mean !== null);
  return verdictOf(
    gate,
    source,
    hasScore,
    hasScore ? message : `${message} But nothing was scored, which never passes.`,
  );
}

/** A rollout that failed had no chance to be cut short, so it must not lower the share. */
function truncationVerdict({ source, figures }: Subject, { gate, share }: Limit, truncated: number): Verdict {
  const ended = Math.max(truncated, figures.num_rollouts - figures.num_errors);
  if (ended === 0)
    return verdictOf(gate, source, false, `In "${source}", every rollout failed, so ${gate} is not met.`);
  const message = `In "${source}", ${shareText(truncated, ended)} were truncated, and ${gate} is ${share}.`;
  return verdictOf(gate, source, truncated / ended <= share, message);
}

function floorVerdicts(subject: Subject, metadata: Metadata, limit: Limit): Verdict[] {
  const { table, bounds, figures } = subject;
  const { min_reward, min_metrics = {} } = bounds;
  const ofMetrics = Object.entries(min_metrics).map(([name, floor]) => {
    const gate = `${table}.min_metrics.${name}`;
    const doubt = doubtAbout(name, subject, metadata, limit);
    if (doubt !== undefined) return verdictOf(gate, subject.source, false, `${gate} is not met. ${doubt}`);
    return floorVerdict(subject, gate, `"${name}"`, figures.avg_metrics[name] ?? null, floor);
  });
  if (min_reward === undefined) return ofMetrics;
  return [floorVerdict(subject, `${table}.min_reward`, "reward", figures.avg_reward, min_reward), ...ofMetrics];
}

/** Says why the metric's mean cannot be relied on. A metric with no weight can throw without failing its rollout. */
function doubtAbout(name: string, { figures }: Subject, metadata: Metadata, limit: Limit): string | undefined {
  const known = Object.keys(figures.avg_metrics);
  if (!known.includes(name)) return `No rollout has that metric.${suggest(name, known)}`;
  // A run does not count these by source, so all of them are held against this one.
  const failed = metadata.warnings.find((one) => one.code === "METRIC_FAILED" && one.name === name)?.count ?? 0;
  if (Math.min(1, failed / figures.num_rollouts) <= limit.share) return undefined;
  return `The metric failed in ${count(failed)} of the run's rollouts, and ${limit.gate} is ${limit.share}.`;
}

function floorVerdict({ source }: Subject, gate: string, what: string, mean: number | null, floor: number): Verdict {
  const where = source === null ? "Over all sources" : `In "${source}"`;
  if (mean === null)
    return verdictOf(gate, source, false, `${where}, no rollout has a ${what} score, so ${gate} is not met.`);
  const isMet = reaches(mean, floor);
  const message = `${where}, the mean ${what} is ${meanText(mean)}, and ${gate} is ${floor}.`;
  return verdictOf(gate, source, isMet, message);
}

/** A plan is refused if it gates a source that it lacks, so this one was left out by a flag or is in other shards. */
function skippedVerdict(source: string): Verdict {
  const gate = `gates.sources.${source}`;
  return { gate, source, status: "skipped", message: `No row of "${source}" was run, so ${gate} is not checked.` };
}
