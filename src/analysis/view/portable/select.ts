import type { Columns } from "./columns.js";
import { Refusal } from "./shapes.js";

export const FILTERS = ["outcome", "batch", "source", "stop", "error", "min", "max", "below"] as const;
/** The parameters that decide which rollouts are listed, and in what order. */
export const SELECTION = [...FILTERS, "sort"] as const;

type Test = (position: number) => boolean;

function numberIn(params: URLSearchParams, name: string): number | undefined {
  const given = params.get(name);
  if (given === null) return undefined;
  if (given.trim() !== "" && Number.isFinite(Number(given))) return Number(given);
  throw new Refusal(400, `"${name}" must be a number (got "${given}").`);
}

export function wholeIn(params: URLSearchParams, name: string): number {
  const value = numberIn(params, name) ?? 0;
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw new Refusal(400, `"${name}" must be a whole number of 0 or more (got ${value}).`);
}

function outcomeTest(outcome: string, { reward, error, truncated }: Columns, passThreshold: number): Test {
  if (outcome === "passed") return (at) => reward.at(at) >= passThreshold;
  if (outcome === "low") return (at) => reward.at(at) < passThreshold;
  if (outcome === "failed") return (at) => error.at(at) !== null;
  if (outcome === "truncated") return (at) => truncated.at(at) === 1;
  throw new Refusal(400, `"outcome" must be passed, low, failed or truncated (got "${outcome}").`);
}

function testsOf(params: URLSearchParams, columns: Columns, passThreshold: number): Test[] {
  const tests: Test[] = [];
  const outcome = params.get("outcome");
  if (outcome !== null) tests.push(outcomeTest(outcome, columns, passThreshold));
  for (const name of ["source", "stop", "error"] as const) {
    const wanted = params.get(name);
    if (wanted !== null) tests.push((at) => columns[name].at(at) === wanted);
  }
  const batch = numberIn(params, "batch");
  if (batch !== undefined) tests.push((at) => columns.batch.at(at) === batch);
  const [min, max, below] = ["min", "max", "below"].map((name) => numberIn(params, name));
  if (min !== undefined) tests.push((at) => columns.reward.at(at) >= min);
  if (max !== undefined) tests.push((at) => columns.reward.at(at) <= max);
  if (below !== undefined) tests.push((at) => columns.reward.at(at) < below);
  return tests;
}

function sortColumn(name: string, columns: Columns): { at(position: number): number | string | null } {
  if (name.startsWith("metric:")) return columns.metrics.get(name.slice("metric:".length)) ?? { at: () => null };
  for (const known of ["row", "reward", "tokens", "time", "source", "stop"] as const) {
    if (name === known) return columns[known];
  }
  throw new Refusal(400, `"sort" must be row, reward, tokens, time, source, stop or metric:NAME (got "${name}").`);
}

/** The positions that pass the filters, sorted. Ties are in row order, and what has no value is last either way. */
export function select(params: URLSearchParams, columns: Columns, passThreshold: number): Uint32Array {
  const tests = testsOf(params, columns, passThreshold);
  const sort = params.get("sort") ?? "row";
  const sign = sort.startsWith("-") ? -1 : 1;
  const column = sortColumn(sort.replace(/^-/, ""), columns);
  const { row, index } = columns;
  const isBlank = (value: number | string | null): value is null => value === null || Number.isNaN(value);
  const byValue = (a: number, b: number): number => {
    const first = column.at(a);
    const second = column.at(b);
    if (isBlank(first) || isBlank(second)) return Number(isBlank(first)) - Number(isBlank(second));
    if (first === second) return 0;
    return first < second ? -sign : sign;
  };
  const kept = columns.where((at) => tests.every((test) => test(at)));
  return Uint32Array.from(kept.sort((a, b) => byValue(a, b) || row.at(a) - row.at(b) || index.at(a) - index.at(b)));
}
