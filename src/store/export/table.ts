import { textOf } from "../../records/messages.js";
import type { Metadata } from "../../records/metadata.js";
import type { RolloutResult } from "../../records/result.js";

/** What a table is written from. */
export interface Selected {
  metadata: Metadata;
  rollouts: AsyncIterable<RolloutResult>;
}

export type Cell = string | number | boolean | null;

export interface Column {
  name: string;
  type: "STRING" | "DOUBLE" | "INT32" | "BOOLEAN";
  read(result: RolloutResult): Cell;
}

const json = (value: unknown): string | null => (value === null ? null : JSON.stringify(value));
const column = (name: string, type: Column["type"], read: Column["read"]): Column => ({ name, type, read });

/** The columns of a table that has a row for each rollout. Each metric has a column, and nested data is JSON text. */
export function columnsOf({ avg_metrics, method }: Metadata): Column[] {
  const feedColumns = [
    column("batch", "INT32", ({ batch }) => batch ?? null),
    column("policy_version", "DOUBLE", ({ policy_version }) => policy_version),
  ];
  return [
    column("id", "STRING", ({ id }) => id),
    column("group_id", "STRING", ({ group_id }) => group_id),
    column("row", "INT32", ({ row }) => row),
    column("rollout_index", "INT32", ({ rollout_index }) => rollout_index),
    ...(method === "batches" ? feedColumns : []),
    column("example_id", "STRING", ({ example_id }) => String(example_id)),
    column("source", "STRING", ({ source }) => source),
    column("task", "STRING", ({ task }) => task),
    column("input_hash", "STRING", ({ input_hash }) => input_hash),
    column("reward", "DOUBLE", ({ reward }) => reward),
    column("advantage", "DOUBLE", ({ advantage }) => advantage),
    ...Object.keys(avg_metrics).map((name) =>
      column(`metric_${name}`, "DOUBLE", ({ metrics }) =>
        Object.hasOwn(metrics, name) ? (metrics[name] ?? null) : null,
      ),
    ),
    column("error_code", "STRING", ({ error }) => error?.code ?? null),
    column("error_message", "STRING", ({ error }) => error?.message ?? null),
    column("stop_condition", "STRING", ({ stop_condition }) => stop_condition),
    column("is_truncated", "BOOLEAN", ({ is_truncated }) => is_truncated),
    column("turns", "INT32", ({ trajectory }) => trajectory.length),
    column("prompt_tokens", "DOUBLE", ({ token_usage }) => token_usage.policy?.prompt_tokens ?? null),
    column("completion_tokens", "DOUBLE", ({ token_usage }) => token_usage.policy?.completion_tokens ?? null),
    column("total_ms", "DOUBLE", ({ timing }) => timing.total_ms),
    column("text", "STRING", ({ completion }) => {
      const last = completion.findLast(({ role }) => role === "assistant");
      return last ? textOf(last) : null;
    }),
    column("answer", "STRING", ({ answer }) => (typeof answer === "string" ? answer : json(answer))),
    ...(["prompt", "completion", "tools", "info", "state", "reasons"] as const).map((name) =>
      column(name, "STRING", (result) => json(result[name])),
    ),
  ];
}
