import { existsSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { failedBecause, RollpoolError } from "../../core/errors.js";
import { preview, suggest } from "../../core/validation.js";
import { digest } from "../../records/identity.js";
import type { RolloutInput } from "../../records/input.js";
import { HASH_FILES } from "../../records/task-hashes.js";
import { hashFolder } from "../folder-hash.js";
import type { ShellTask } from "./options.js";
import { VERIFIER_SCRIPT } from "./task.js";
import { readText } from "./text.js";

const PROMPT = "task.md";
const LAYOUT = `Each task is a folder with ${PROMPT}, verifier/${VERIFIER_SCRIPT} and, if it needs any, files/.`;

async function namesIn(folder: string): Promise<string[]> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith("."));
  return names.filter((name) => statSync(join(folder, name)).isDirectory()).sort();
}

/** Returns a row for each task. A row names its task and holds no path, so it is the same on every machine. */
export async function readTasks(folder: string): Promise<RolloutInput[]> {
  const names = await namesIn(folder);
  const isOneTask = existsSync(join(folder, PROMPT));
  if (names.length === 0 || isOneTask) {
    const found = isOneTask ? "is one task: give the folder that holds it" : "has no tasks";
    throw new RollpoolError("DATASET_FAILED", `${folder} ${found}. ${LAYOUT}`);
  }
  const rows: RolloutInput[] = [];
  for (const name of names) {
    for (const needed of [PROMPT, `verifier/${VERIFIER_SCRIPT}`]) {
      if (existsSync(join(folder, name, needed))) continue;
      throw new RollpoolError("DATASET_FAILED", `The task ${join(folder, name)} has no ${needed}. ${LAYOUT}`);
    }
    const prompt = (await readText(join(folder, name, PROMPT))).trim();
    const row: RolloutInput = { example_id: name, task: name, prompt, info: { name } };
    rows.push(Object.assign(row, { [HASH_FILES]: () => hashTask(join(folder, name)) }));
  }
  return rows;
}

/** Covers the whole folder, and what a rollout copies through links: its `files`, and anything in its verifier. */
function hashTask(task: string): string {
  const files = join(task, "files");
  try {
    const copied = existsSync(files) ? hashFolder(files, { ignore: [] }) : "";
    return digest([hashFolder(task), copied, hashFolder(join(task, "verifier"), { links: "follow" })].join());
  } catch (thrown) {
    throw failedBecause("DATASET_FAILED", `The task ${task} cannot be read`, thrown);
  }
}

/** Rows may come from anywhere, so the name is looked up and never taken as a path. */
export async function findTask(folder: string, name: unknown): Promise<ShellTask> {
  const names = await readdir(folder);
  if (typeof name !== "string" || !names.includes(name)) {
    const hint = suggest(String(name), (await namesIn(folder)).slice(0, 1000));
    throw new RollpoolError("INVALID_INPUT", `A row's info.name must name a task (got ${preview(name)}).${hint}`);
  }
  const files = join(folder, name, "files");
  return { files: existsSync(files) ? files : {}, verifier: join(folder, name, "verifier") };
}
