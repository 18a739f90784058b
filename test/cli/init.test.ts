import { readdirSync, readFileSync, realpathSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { runProgram, succeed, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

test("the project installs, type-checks, passes its test, evaluates and checks, also after a move", async () => {
  const { status, stdout, cwd } = await runCli(["init", "my-env"]);
  expect(status).toBe(0);
  expect(stdout).toContain("cd my-env\n  npm install\n  npm test");
  const dir = join(cwd, "moved here");
  renameSync(join(cwd, "my-env"), dir);

  await succeed(dir, ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund"]);
  expect(realpathSync(join(dir, "node_modules/rollpool"))).toBe(join(dir, "vendor/rollpool"));
  expect((await succeed(dir, ["npm", "test"])).stdout).toMatch(/pass 2\b/);
  await succeed(dir, ["npm", "run", "eval", "--", "-m", "baseline", "--min-reward", "1"]);
  expect((await succeed(dir, ["npm", "run", "check"])).stdout).toContain("0 failed, 0 skipped");
  await succeed(cwd, [join(dir, "node_modules/.bin/rollpool"), "init", "from-the-copy"]);

  writeFiles(dir, { "index.ts": readFileSync(join(dir, "index.ts"), "utf8").replace("=== answer", "=== answer.size") });
  expect((await runProgram(dir, ["npm", "test"])).stdout).toContain("'size' does not exist on type 'string'");
}, 600_000);

test("an existing folder is left as it is", async () => {
  const cwd = scratchDir();
  writeFiles(cwd, { "mine/index.ts": "mine" });
  const { status, stderr } = await runCli(["init", "mine"], { cwd });
  expect([status, readdirSync(join(cwd, "mine"))]).toEqual([2, ["index.ts"]]);
  expect(stderr).toContain("mine already exists");
  expect(readFileSync(join(cwd, "mine/index.ts"), "utf8")).toBe("mine");
});

test.each(["", "..", "a/b", "My Env", "rollpool", "wordle"])("the name %j is refused", async (name) => {
  const { status, stderr, cwd } = await runCli(["init", name]);
  expect([status, readdirSync(cwd)]).toEqual([2, []]);
  expect(stderr).toContain("such as my-");
});
