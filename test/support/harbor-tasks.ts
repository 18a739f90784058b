import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Texts by their paths. Null leaves out a file that a task has by default. */
export type TaskFiles = Record<string, string | null>;

const PLAIN_TASK: TaskFiles = {
  "task.toml": "",
  "instruction.md": "Make the file /app/done.",
  "environment/Dockerfile": "FROM debian:12\nWORKDIR /app\n",
  "solution/solve.sh": "touch /app/done",
  "tests/test.sh": "if [ -e /app/done ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt",
};

/** Writes a folder of Harbor tasks, each of which is a plain one with these changes. Returns the folder. */
export function writeTasks(folder: string, tasks: Record<string, TaskFiles>): string {
  for (const [name, changes] of Object.entries(tasks)) {
    for (const [file, text] of Object.entries({ ...PLAIN_TASK, ...changes })) {
      if (text === null) continue;
      const path = join(folder, name, file);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    }
  }
  return folder;
}
