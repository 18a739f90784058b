import { existsSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "vitest";
import { missing } from "./needs.js";
import { checkout } from "./program.js";

const VENVS = {
  "0.4.0": { folder: ".venv-verifiers-0.4", requirements: "requirements-0.4.txt" },
  "0.3.1": { folder: ".venv-verifiers", requirements: "requirements.txt" },
  "0.1.14": { folder: ".venv-verifiers-0.1", requirements: "requirements-0.1.txt" },
};

export const VERIFIERS_VERSIONS = ["0.3.1", "0.1.14"] as const;

/** The folder of a virtual environment that .ci/run makes. */
export function needsVerifiers(context: TestContext, version: keyof typeof VENVS = "0.3.1") {
  const { folder, requirements } = VENVS[version];
  const venv = join(checkout, folder);
  if (existsSync(join(venv, "bin/vf-eval"))) return venv;
  return missing(context, `test/python/${requirements} to be installed in ${folder}`);
}
