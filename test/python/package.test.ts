import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { missing } from "../support/needs.js";
import { checkout, succeed } from "../support/program.js";

test("the Python package passes its own tests, against real hosts", { timeout: 600_000 }, async (context) => {
  const pytest = join(checkout, ".venv-checks/bin/pytest");
  if (!existsSync(pytest)) missing(context, ".ci/requirements.txt to be installed in .venv-checks");
  const { stdout } = await succeed(join(checkout, "python"), [pytest, "-q"]);
  expect(stdout).toMatch(/^\d+ passed in /m);
});
