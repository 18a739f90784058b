import { redactUrls } from "../../core/redact.js";
import { withInterpreter } from "../../env/python/interpreter.js";
import { refuseDrift } from "../../plan/drift.js";
import { checkedTasks, namesIn, openPlan, type Part } from "../../plan/environment.js";
import { type PlanFile, readPlan } from "../../plan/read.js";
import { Concurrency } from "../../run/concurrency.js";
import { findBaselines } from "../evaluate/baseline.js";
import { evaluate } from "../evaluate/evaluate.js";
import type { TypedFlag } from "../evaluate/resume-command.js";
import { runOptions } from "../flags/run.js";
import type { Entry } from "../matrix/entries.js";
import { divertOutput, print, printJson } from "../terminal.js";
import { UsageError } from "../usage-error.js";
import { chosenEntries } from "./entries.js";
import { flagDrift, type PlanFlags, withFlags } from "./flags.js";
import { plannedEntry, renderPlan } from "./render.js";

/** Runs `rollpool run`, and returns its exit status. */
export async function runPlan(path: string, flags: PlanFlags, typed: readonly TypedFlag[]): Promise<number> {
  if (!/\.(toml|json)$/i.test(path))
    throw new UsageError("A plan's name ends in .toml or .json. For one environment, use rollpool eval.");
  const file = readPlan(path);
  const part: Part = { ...(flags.source && { sources: flags.source }), ...(flags.heldOut && { held_out: true }) };
  const envArgs = { ...(part.sources && { sources: part.sources }), ...(part.held_out && { held_out: true }) };
  const entries = chosenEntries(file, { ...flags, envArgs });
  if (entries.length > 0 && flags.model === undefined) {
    if (flags.dryRun) return dryRun(file, part, flags, entries);
    const { runMatrix } = await import("../matrix/run.js");
    return runMatrix({ name: "run", argument: path, typed }, { ...flags, envArgs }, entries);
  }
  const [entry] = entries;
  if (file.frozen && !entry) refuseDrift(flagDrift(file.plan, flags));
  const { model, ...merged } = entry?.flags ?? withFlags(file.plan, flags);
  if (flags.dryRun) return dryRun(file, part, { ...merged, model }, []);
  if (model === undefined) throw new UsageError("No model was given. Set model or a matrix in the plan, or add -m.");
  return evaluate(path, { ...merged, model, envArgs, entryName: entry?.name }, typed, "run");
}

async function dryRun(file: PlanFile, part: Part, flags: PlanFlags, entries: readonly Entry[]): Promise<number> {
  divertOutput();
  const names = namesIn(file.plan, part);
  const tasks = await checkedTasks(file, await withInterpreter(flags.python, () => openPlan(file)));
  const { index = 1, count = 1 } = flags.shard ?? {};
  // It refuses bounds that are out of order.
  for (const run of [{ flags }, ...entries]) new Concurrency(runOptions(run.flags));
  const runNames = entries.length > 0 ? entries.map(({ name }) => name) : [flags.model ?? ""];
  findBaselines(runNames, flags);
  let position = 0;
  const sources = names.map((name) => {
    const { env = "", group_size = 1, ratio = 1, held_out = false } = file.plan.sources[name] ?? {};
    const num_examples = tasks[name]?.filter(() => position++ % count === index - 1).length ?? 0;
    return {
      name,
      env: redactUrls(env),
      num_examples,
      group_size,
      num_rollouts: num_examples * group_size,
      ratio,
      held_out,
    };
  });
  if (count > position) throw new UsageError(`There are ${count} shards, and only ${position} rows. Use fewer.`);
  const matrix = entries.length > 0 && { matrix: entries.map(plannedEntry) };
  const shown = { model: flags.model ?? null, frozen: file.frozen !== undefined, sources, ...matrix };
  if (flags.json) printJson(shown);
  else print(renderPlan(shown));
  return 0;
}
