import { count, counted, oneLine, table } from "../../analysis/report/text.js";
import type { JsonObject } from "../../core/json.js";
import { redactObject, redactUrls } from "../../core/redact.js";
import { CHAT } from "../../records/call.js";
import { samplingOf } from "../flags/model.js";
import type { Entry } from "../matrix/entries.js";

interface PlannedSource {
  name: string;
  env: string;
  num_examples: number;
  group_size: number;
  num_rollouts: number;
  ratio: number;
  held_out: boolean;
}

interface PlannedEntry {
  name: string;
  model: string;
  provider: string;
  base_url: string | null;
  /** Null if no variable is named. The provider's usual one is then read, unless `sends_no_key`. */
  api_key_var: string | null;
  sends_no_key: boolean;
  sampling: JsonObject;
}

interface PlannedRun {
  model: string | null;
  frozen: boolean;
  sources: readonly PlannedSource[];
  matrix?: readonly PlannedEntry[];
}

export function plannedEntry({ name, flags }: Entry): PlannedEntry {
  return {
    name,
    model: flags.model,
    provider: flags.provider ?? CHAT,
    base_url: flags.apiBaseUrl?.map(redactUrls).join(",") ?? null,
    api_key_var: flags.apiKeyVar ?? null,
    sends_no_key: flags.sendsNoKey === true,
    sampling: redactObject(samplingOf(flags)),
  };
}

function entryTable(entries: readonly PlannedEntry[]): string[] {
  const rows = entries.map(({ name, model, provider, base_url, api_key_var, sends_no_key, sampling }) => {
    const server = [provider, base_url ?? "its default", sends_no_key ? "none" : (api_key_var ?? "its default")];
    const isScripted = model === "baseline" && base_url === null;
    return [name, model, ...(isScripted ? ["scripted", "", ""] : server), JSON.stringify(sampling)].map((cell) =>
      oneLine(cell),
    );
  });
  return table([["Entry", "Model", "Provider", "URL", "Key", "Sampling"], ...rows]);
}

/** What `rollpool run --dry-run` shows. */
export function renderPlan({ model, frozen, sources, matrix }: PlannedRun): string {
  const total = (key: "num_examples" | "num_rollouts"): number => sources.reduce((sum, source) => sum + source[key], 0);
  const rows = sources.map(({ name, env, num_examples, group_size, num_rollouts, ratio, held_out }) => [
    oneLine(name),
    oneLine(env),
    ...[num_examples, group_size, num_rollouts].map(count),
    held_out ? "held out" : String(ratio),
  ]);
  const what = `${counted(total("num_rollouts"), "rollout")} of ${counted(total("num_examples"), "task")}`;
  const withModel = model === null ? "" : ` with ${oneLine(model)}`;
  return [
    ...(matrix ? [...entryTable(matrix), ""] : []),
    ...table([["Source", "Environment", "Tasks", "Group", "Rollouts", "Ratio"], ...rows], [2, 3, 4, 5]),
    `Would run ${what}${matrix ? " for each entry" : withModel}.${frozen ? " Nothing has drifted." : ""}`,
  ].join("\n");
}
