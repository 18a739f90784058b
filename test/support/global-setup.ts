import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { TestProject } from "vitest/node";

const SETUP_SCRIPT = fileURLToPath(new URL("../../scripts/setup.js", import.meta.url));

function build() {
  return spawnSync(process.execPath, [SETUP_SCRIPT], { stdio: "inherit" }).status === 0;
}

/** Tests load dist, so it is brought up to date before each run, however vitest was started. */
export default function setup(project: TestProject) {
  // An error here would end a watch, so a rerun goes on. The compiler has printed its errors and written what it could.
  project.onTestsRerun(() => void build());
  if (!build() && !project.vitest.config.watch) throw new Error("The build failed, so no test was run.");
}
