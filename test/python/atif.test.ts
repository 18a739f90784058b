import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { exportAgentRun, exportPlainRun } from "../export/atif-runs.js";
import { missing } from "../support/needs.js";
import { scratchDir } from "../support/scratch.js";

const PYTHON = fileURLToPath(new URL("../../.venv-verifiers/bin/python", import.meta.url));

const VALIDATE = `
import json, pathlib, sys
from harbor.models.trajectories import Trajectory
from harbor.utils.trajectory_validator import TrajectoryValidator

errors = []
for path in (path for folder in sys.argv[1:] for path in pathlib.Path(folder).glob("*/*.json")):
    Trajectory.model_validate_json(path.read_text())
    validator = TrajectoryValidator()
    validator.validate(path)
    errors.append(validator.errors)
print(json.dumps(errors))
`;

test("Harbor's own package validates every exported trajectory, and finds its media", async (context) => {
  if (!existsSync(PYTHON)) missing(context, "pydantic in .venv-verifiers");
  // Harbor as a whole needs Python 3.12 and many packages. Its models of ATIF need only pydantic.
  const harbor = scratchDir();
  const alone = ["--no-deps", "--no-compile", "--ignore-requires-python", "--target", harbor];
  execFileSync(PYTHON, ["-m", "pip", "install", "--quiet", ...alone, "harbor==0.26.0"]);
  const folders = [(await exportAgentRun()).folder, (await exportPlainRun()).folder];
  const env = { ...process.env, PYTHONPATH: harbor, HARBOR_TELEMETRY: "0" };
  const errors = JSON.parse(execFileSync(PYTHON, ["-c", VALIDATE, ...folders], { env, encoding: "utf8" }));
  expect(errors).toEqual(Array(7).fill([]));
});
