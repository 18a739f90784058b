// test/docs.test.ts shows that the recipe in docs/testing.md passes. This shows that it cannot pass on errors.
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { marked } from "marked";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { send, startModel } from "../support/model-server.js";
import { checkout, succeed, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

test("the recipe for vitest fails when a rollout fails, although the mean of the rest is perfect", async () => {
  const { baseUrl } = await startModel(({ body, last }, response) =>
    body.model === "broken" && last.includes("Oslo") ? send(response, 400, { error: { message: "No." } }) : last,
  );
  const cwd = scratchDir();
  for (const token of marked.lexer(readFileSync(join(checkout, "docs/testing.md"), "utf8"))) {
    const file = token.type === "code" && /file=(\S+)/.exec(token.lang)?.[1];
    if (file) writeFiles(cwd, { [file]: token.text.replace("http://127.0.0.1:8080/v1", baseUrl) });
  }
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(checkout, join(cwd, "node_modules/rollpool"));
  symlinkSync(join(checkout, "node_modules/vitest"), join(cwd, "node_modules/vitest"));
  await runCli(["eval", "./capitals.ts", "-m", "sound", "-b", baseUrl, "-w", "0", "--run-dir", "baseline"], { cwd });

  const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run", "capitals.test.ts"];
  await expect(succeed(cwd, vitest, { MODEL: "broken" })).rejects.toThrow("MODEL_ERROR");
});
