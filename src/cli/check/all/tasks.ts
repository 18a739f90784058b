import type { Environment } from "../../../client/environment.js";
import { textProperty } from "../../../core/errors.js";
import type { DatasetRow } from "../../../records/input.js";
import { UsageError } from "../../usage-error.js";

export type Split = "train" | "eval";

export interface Task {
  row: DatasetRow;
  /** Null unless the task's split was asked for, or its source has two. */
  split: Split | null;
  /** The few answers that all of its source's tasks share, as in a classification. Otherwise empty. */
  labels: readonly string[];
}

const MAX_LABELS = 20;

/** Reads the tasks that the probe has chosen. It refuses an id that names none. */
export async function readTasks(env: Environment, only: Split | undefined, ids: readonly string[]): Promise<Task[]> {
  const found: { row: DatasetRow; split: Split }[] = [];
  for (const split of only ? [only] : (["train", "eval"] as const)) {
    for (const row of await rowsOf(env, split)) found.push({ row, split });
  }
  const known = new Set(found.map(({ row }) => String(row.example_id)));
  const unknown = ids.filter((id) => !known.has(id));
  if (unknown.length > 0) throw new UsageError(`--tasks names ids that no task has: ${unknown.join(", ")}.`);
  if (found.length === 0) {
    throw new UsageError(only ? `The environment has no ${only} split of its own.` : "The environment has no tasks.");
  }
  const sources = new Set(found.map(({ row }) => row.source));
  const bySource = new Map([...sources].map((source): [string | null, typeof found] => [source, []]));
  for (const one of found) bySource.get(one.row.source)?.push(one);
  return [...bySource.values()].flatMap((own) => {
    const namesSplit = only !== undefined || new Set(own.map(({ split }) => split)).size > 1;
    const labels = labelsAmong(own.map(({ row }) => row));
    return own.map(({ row, split }) => ({ row, split: namesSplit ? split : null, labels }));
  });
}

async function rowsOf(env: Environment, split: Split): Promise<DatasetRow[]> {
  try {
    return await env.getDataset({ split });
  } catch (error) {
    if (textProperty(error, "code") === "DATASET_EMPTY") return [];
    throw error;
  }
}

function labelsAmong(rows: readonly DatasetRow[]): string[] {
  if (rows.some(({ answer }) => typeof answer === "object")) return [];
  const labels = [...new Set(rows.map(({ answer }) => String(answer)))].sort();
  return labels.length > 1 && labels.length <= Math.min(MAX_LABELS, rows.length / 2) ? labels : [];
}
