import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { z } from "zod";
import { validate } from "../../core/validation.js";
import type { ShellTask } from "./options.js";

/** The path of a folder to copy, or texts by their relative paths. */
export type Files = ShellTask["verifier"];

export const VERIFIER_SCRIPT = "verify.sh";

const staysInside = (name: string): boolean => name !== "" && !isAbsolute(name) && !name.split("/").includes("..");

const filesSchema = z
  .union([z.string(), z.record(z.string(), z.string())], "must be the path of a folder, or texts by file name")
  .refine(
    (files) => typeof files === "string" || Object.keys(files).every(staysInside),
    'must have relative file names without ".."',
  );

const taskSchema = z.strictObject({
  files: filesSchema.default({}),
  verifier: filesSchema.refine(
    (files) => (typeof files === "string" ? existsSync(join(files, VERIFIER_SCRIPT)) : VERIFIER_SCRIPT in files),
    `must have a file ${VERIFIER_SCRIPT}`,
  ),
});

export function checkTask(task: unknown): Required<ShellTask> {
  return validate(taskSchema, task, "ENV_ERROR", "The shell task");
}
