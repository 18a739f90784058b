import { counted } from "../../analysis/report/text.js";
import { rewardSum } from "../../analysis/view/portable/reward-sum.js";
import type { RolloutResult } from "../../records/result.js";
import { listIds, qualifiedId } from "../../run/row-matcher.js";
import { loadRun, type SavedRun } from "../../store/load-run.js";
import { print, printJson } from "../terminal.js";
import { UsageError } from "../usage-error.js";
import { renderRollout } from "./render.js";

const IDS_TO_SHOW = 3;

export async function show(dir: string, id: string, { json }: { json?: boolean }): Promise<void> {
  const run = await loadRun(dir);
  const { metadata } = run;
  const results = await findRollouts(run, id, dir);
  if (json) printJson(results.map((result) => ({ ...result, reward_sum: rewardSum(result, metadata) })));
  else for (const [at, result] of results.entries()) print((at > 0 ? "\n" : "") + renderRollout(result, metadata));
}

/** An example's id comes before the short form of a rollout's, `GROUP-INDEX`, which is what the page's address has. */
async function findRollouts(run: SavedRun, id: string, dir: string): Promise<RolloutResult[]> {
  const { run_id, num_rollouts } = run.metadata;
  const ofExample: RolloutResult[] = [];
  const ofShortId: RolloutResult[] = [];
  const firstIds = new Set<string>();
  for await (const result of run) {
    if (result.id === id) return [result];
    if ([String(result.example_id), qualifiedId(result), result.group_id].includes(id)) ofExample.push(result);
    if (result.id === `${run_id}-${id}`) ofShortId.push(result);
    if (firstIds.size < IDS_TO_SHOW) firstIds.add(qualifiedId(result));
  }
  const found = ofExample.length > 0 ? ofExample : ofShortId;
  if (found.length > 0) return found;
  const saved = `It ${run.finished ? "has" : "is not finished, and has saved"} ${counted(num_rollouts, "rollout")}.`;
  const forms = `A rollout's id is like "${run_id}-0-0", and the examples begin with ${listIds([...firstIds])}.`;
  const missing = `The run in ${dir} has no rollout or example with the id ${JSON.stringify(id)}.`;
  throw new UsageError(`${missing} ${saved}${firstIds.size > 0 ? ` ${forms}` : ""}`);
}
