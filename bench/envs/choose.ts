import { fileURLToPath } from "node:url";
import type { Job } from "../harness/job.js";

export function envFile(name: string): string {
  return fileURLToPath(new URL(`./${name}.js`, import.meta.url));
}

/** The id and arguments of rollpool's environment for a job. */
export function envOf({ task, dataset, turns, toolBytes, burnSteps }: Job): [id: string, args: object] {
  if (task === "gsm8k") return ["gsm8k", { dataset }];
  return [envFile(task), task === "tools" ? { dataset, turns, toolBytes } : { dataset, steps: burnSteps }];
}
