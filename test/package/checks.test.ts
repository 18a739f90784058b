import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { checkout, runProgram, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

function runScript(script: string, argument: string, files: Record<string, string>) {
  const dir = scratchDir();
  for (const folder of ["src", "workers"]) mkdirSync(join(dir, folder));
  writeFiles(dir, files);
  return runProgram(dir, [process.execPath, join(checkout, "scripts", script), argument]);
}

describe("the import check", () => {
  test("accepts imports that point down, and text that only looks like an import", async () => {
    const result = await runScript("check-imports.js", ".", {
      "src/env/kinds/a.ts": 'import "../b.js"; import "../../records/a.js"; import "zod";',
      "src/env/resolve.ts": 'new URL("../catalog/", import.meta.url); new URL("../../", import.meta.url);',
      "src/catalog/game/index.ts": 'import "../../index.js"; import "./rules.js";',
      "src/records/a.ts": '// import "../cli/a.js"\nexport const hint = `import { tool } from "rollpool"`;',
    });
    expect(result).toMatchObject({ status: 0, stderr: "" });
  });

  test("names each import that points the wrong way, of whatever form", async () => {
    const wrong = [
      ["src/records/a.ts", 'import { a } from "../model/a.js";', "records must not import model"],
      ["src/model/a.ts", 'import type { A } from "../scoring/a.js";', "model must not import scoring"],
      ["src/run/a.ts", 'await import("../env/a.js");', "run must not import env"],
      ["src/run/b.ts", 'export * from "../backend/pool/a.js";', "run must not import backend"],
      ["src/backend/pool/a.ts", 'type A = import("../../run/a.js").A;', "backend must not import run"],
      ["src/env/b.ts", 'new URL("../plan/environment.js", import.meta.url);', "env must not import plan"],
      ["src/env/resolve.ts", 'new URL("../cli/main.js", import.meta.url);', "env must not import cli"],
      ["src/client/a.ts", 'import "rollpool";', "client must not import index"],
      ["src/index.ts", 'export { a } from "./cli/a.js";', "index must not import cli"],
      ["src/catalog/game/a.ts", 'import "../../records/a.js";', "catalog must not import records"],
      ["workers/a.ts", 'import "../src/model/a.js";', "workers must not import model"],
    ];
    const files = Object.fromEntries(wrong.map(([file, text]) => [file, `\n${text}`]));
    const { status, stderr } = await runScript("check-imports.js", ".", { ...files, "src/novel/a.ts": "" });
    expect(status).toBe(1);
    for (const [file, , fault] of wrong) expect(stderr).toContain(`${file}:2: ${fault}.`);
    expect(stderr).toContain('"novel" has no layer');
  });

  test("refuses files that import each other, even for a type", async () => {
    const { status, stderr } = await runScript("check-imports.js", ".", {
      "src/env/a.ts": 'import "./b.js";',
      "src/env/b.ts": 'await import("./kinds/c.js");',
      "src/env/kinds/c.ts": 'import type { A } from "../a.js";',
    });
    expect(status).toBe(1);
    expect(stderr).toContain("src/env/a.ts -> src/env/b.ts -> src/env/kinds/c.ts -> src/env/a.ts");
  });
});

describe("the count of tests", () => {
  const passed = { status: "passed" };

  test.each([
    ["passes when all passed", "passed", [passed, passed], "2 passed, 0 failed", 0],
    ["fails on a failure", "failed", [passed, { status: "failed" }], "1 passed, 1 failed", 1],
    ["fails on a file that did not load", "failed", [], "0 passed, 1 failed", 1],
    ["fails when nothing ran", "passed", [], "0 passed, 0 failed", 1],
    ["fails on a skip", "passed", [passed, { status: "skipped" }], "1 passed, 0 failed, 1 skipped", 1],
    [
      "allows a skip that was asked for",
      "passed",
      [passed, { status: "skipped", meta: { maySkip: true } }],
      "1 passed, 0 failed, 1 skipped",
      0,
    ],
  ])("%s", async (_, status, assertionResults, line, exitStatus) => {
    const report = JSON.stringify({ testResults: [{ status, assertionResults }] });
    const result = await runScript("count-tests.js", "report.json", { "report.json": report });
    expect([result.stdout.trim().split("\n").at(-1), result.status]).toEqual([line, exitStatus]);
  });
});

test("the workflow runs every part of .ci/run, which refuses any other", async () => {
  const workflow = readFileSync(join(checkout, ".github/workflows/ci.yml"), "utf8");
  const parts = /^ +part: \[(.*)\]$/m.exec(workflow)?.[1].replaceAll(",", "");
  const result = await runProgram(checkout, ["bash", ".ci/run", "nothing"]);
  expect(result).toMatchObject({ status: 2, stderr: `There is no part "nothing". The parts are: ${parts}.\n` });
});
