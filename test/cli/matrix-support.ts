import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchDir } from "../support/scratch.js";

/** A project with questions that are their own answers, so a server that echoes is always right. */
export function project(plan = "", rows = 4): string {
  const cwd = scratchDir();
  for (const name of ["a", "b"]) {
    const lines = Array.from({ length: rows }, (_, at) => {
      return JSON.stringify({ question: `${name}${at}`, answer: `${name}${at}`, task: at % 2 ? "odd" : "even" });
    });
    writeFileSync(join(cwd, `${name}.jsonl`), lines.join("\n"));
  }
  writePlan(cwd, plan);
  return cwd;
}

export function writePlan(cwd: string, top: string): void {
  const source = (name: string) => `[sources.${name}]\nenv = "qa"\nargs = { dataset = "./${name}.jsonl" }\n`;
  writeFileSync(join(cwd, "plan.toml"), `${top}\n${source("a")}${source("b")}`);
}

/** One `[[matrix]]` table. */
export function entry(model: string, server: { baseUrl: string }, rest = ""): string {
  return `[[matrix]]\nmodel = "${model}"\nbase_url = "${server.baseUrl}"\n${rest}\n`;
}

export const QA = ["eval", "qa", "-a", '{"dataset": "a.jsonl"}', "-w", "0"];
export const RUN = ["run", "plan.toml", "-w", "0"];

export function readJson(...path: string[]) {
  return JSON.parse(readFileSync(join(...path), "utf8"));
}
