import { count, counted, oneLine, table } from "../../analysis/report/text.js";

interface PlannedSource {
  name: string;
  env: string;
  num_examples: number;
  group_size: number;
  num_rollouts: number;
  ratio: number;
  held_out: boolean;
}

/** What `rollpool run --dry-run` shows. */
export function renderPlan(plan: { model: string | null; frozen: boolean; sources: readonly PlannedSource[] }): string {
  const { model, frozen, sources } = plan;
  const total = (key: "num_examples" | "num_rollouts"): number => sources.reduce((sum, source) => sum + source[key], 0);
  const rows = sources.map(({ name, env, num_examples, group_size, num_rollouts, ratio, held_out }) => [
    oneLine(name),
    oneLine(env),
    ...[num_examples, group_size, num_rollouts].map(count),
    held_out ? "held out" : String(ratio),
  ]);
  const what = `${counted(total("num_rollouts"), "rollout")} of ${counted(total("num_examples"), "task")}`;
  return [
    ...table([["Source", "Environment", "Tasks", "Group", "Rollouts", "Ratio"], ...rows], [2, 3, 4, 5]),
    `Would run ${what}${model === null ? "" : ` with ${oneLine(model)}`}.${frozen ? " Nothing has drifted." : ""}`,
  ].join("\n");
}
