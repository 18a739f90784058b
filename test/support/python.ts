import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach } from "vitest";
import { type Handler, toolCall } from "./model-server.js";
import { needsProgram } from "./needs.js";
import { writeFiles } from "./program.js";
import { fixture, scratchDir } from "./scratch.js";

export const SCRIPTED_PY = fixture("trl/scripted.py");
export const DICE_PY = fixture("trl/dice.py");

/** Makes every test of the file skip, with a reason, where there is no python3. */
export function needsPython3() {
  let isFound = false;
  beforeEach((context) => {
    if (!isFound) needsProgram(context, "python3");
    isFound = true;
  });
}

/** Writes a module, and any files beside it, to a new folder. Returns the module's path. */
export function pythonFile(code: string, others: Record<string, string> = {}) {
  const dir = scratchDir();
  writeFiles(dir, { "env.py": code, ...others });
  return join(dir, "env.py");
}

/** The lines that make a module whole, given a function named `reward`. */
export const ONE_ROW = '\ntrain_dataset = [{"prompt": "q"}]\nreward_funcs = reward\n';

/** Rolls, shakes, rolls and then stops. */
export const playsDice: Handler = ({ body }) => {
  const answers = body.messages.filter(({ role }) => role === "tool").length;
  if (answers === 3) return "done";
  return answers === 1 ? toolCall("shake") : toolCall("roll", { sides: 1000 });
};

/** The process ids that the deed `children` has noted. */
export function notedPids(log: string) {
  const lines = readFileSync(log, { encoding: "utf8", flag: "a+" }).split("\n");
  return lines.filter((line) => line.startsWith("pids ")).flatMap((line) => line.split(" ").slice(1).map(Number));
}
