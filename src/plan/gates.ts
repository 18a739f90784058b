// A plan's floors and limits: which apply to an entry of its matrix, and whether what they name exists.
import { RollpoolError } from "../core/errors.js";
import { suggest } from "../core/validation.js";
import type { Bounds, PlanGates, PlanSettings } from "./schema.js";

/** An entry's gates are laid over the plan's, bound by bound. */
export function mergeGates(common: PlanGates | undefined, own: PlanGates | undefined): PlanGates | undefined {
  if (!common || !own) return common ?? own;
  const names = Object.keys({ ...common.sources, ...own.sources });
  const sources = names.map((name) => [name, mergeBounds(common.sources?.[name], own.sources?.[name])]);
  return { ...mergeBounds(common, own), sources: Object.fromEntries(sources) };
}

function mergeBounds(common: Bounds = {}, own: Bounds = {}): Bounds {
  return { ...common, ...own, min_metrics: { ...common.min_metrics, ...own.min_metrics } };
}

/** Each table of gates in the plan, with its path for messages. */
function gateTables({ gates, matrix = [] }: PlanSettings): [path: string, gates: PlanGates][] {
  const tables = matrix.map((entry, at): [string, PlanGates] => [`matrix[${at}].gates`, entry.gates ?? {}]);
  return [["gates", gates ?? {}], ...tables];
}

/** Refuses a gate on a source that the plan does not have. */
export function checkGatedSources(plan: PlanSettings): void {
  const known = Object.keys(plan.sources);
  for (const [path, gates] of gateTables(plan)) {
    const unknown = Object.keys(gates.sources ?? {}).find((name) => !known.includes(name));
    if (unknown === undefined) continue;
    const message = `${path}.sources: The plan has no source "${unknown}".${suggest(unknown, known)}`;
    throw new RollpoolError("INVALID_PLAN", message);
  }
}

/** Refuses a floor on a metric that no rubric has. A source maps to undefined if its metrics are known only once it has run. */
export function checkGatedMetrics(plan: PlanSettings, metrics: ReadonlyMap<string, string[] | undefined>): void {
  const lists = [...metrics.values()];
  const ofAnySource = lists.every((list) => list !== undefined) ? [...new Set(lists.flat())] : undefined;
  for (const [path, gates] of gateTables(plan)) {
    checkMetrics(gates, ofAnySource, `${path}.min_metrics: No source has a`);
    for (const [name, bounds] of Object.entries(gates.sources ?? {})) {
      checkMetrics(bounds, metrics.get(name), `${path}.sources.${name}.min_metrics: That source has no`);
    }
  }
}

function checkMetrics({ min_metrics = {} }: Bounds, known: string[] | undefined, lead: string): void {
  if (known === undefined) return;
  const unknown = Object.keys(min_metrics).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new RollpoolError("INVALID_PLAN", `${lead} metric "${unknown}".${suggest(unknown, known)}`);
}
