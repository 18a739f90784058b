import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { missing } from "../support/needs.js";
import { checkout, succeed } from "../support/program.js";

const project = join(checkout, "python");
const VARIABLES = { PYTHONPATH: join(project, "src"), HF_HUB_OFFLINE: "1" };

test.for([".venv-verifiers", ".venv-verifiers-0.1"])(
  "a verifiers harness gets the same through rollpool as in process, in %s",
  { timeout: 600_000 },
  async (venv, context) => {
    const python = join(checkout, venv, "bin/python");
    if (!existsSync(python)) missing(context, `verifiers to be installed in ${venv}`);
    const { stderr } = await succeed(project, [python, "tests/harness/compare.py"], VARIABLES);
    expect(stderr).toMatch(/^Ran \d\d+ tests in .*\n\nOK$/m);
  },
);
