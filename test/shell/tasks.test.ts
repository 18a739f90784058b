import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { checkout, succeed, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { agent, needsSandbox } from "./support.js";

needsSandbox();

async function load(args = {}) {
  const env = await loadEnvironment("shell", args);
  onTestFinished(() => env.close());
  return env;
}

test("each of our tasks fails when left alone, and their files are in the package", async () => {
  const { rollouts } = await (await load()).evaluate((await agent()).options);
  expect(rollouts.map(({ task, reward }) => `${task} ${reward}`)).toEqual([
    "fix-total 0",
    "read-log 0",
    "sort-notes 0",
  ]);
  const copy = scratchDir();
  await succeed(checkout, ["cp", "-R", "package.json", "tasks", copy]);
  await succeed(copy, ["npm", "pkg", "delete", "scripts"]);
  const { stdout } = await succeed(copy, ["npm", "pack", "--dry-run", "--json"]);
  const files = (await succeed(copy, ["find", "tasks", "-type", "f"])).stdout.trim().split("\n");
  expect(JSON.parse(stdout)[0].files.map(({ path }) => path)).toEqual(expect.arrayContaining(files));
});

test.each([
  ["UTF-16", Buffer.from("\ufeffCafé\r\nnow\r\n", "utf16le")],
  ["UTF-16 with no mark", Buffer.from("Café\r\nnow\r\n", "utf16le")],
  ["Windows-1252", Buffer.from("Café\r\nnow\r\n", "latin1")],
])("a task saved on Windows in %s reads and verifies like a clean one", async (_encoding, prompt) => {
  const tasks = scratchDir();
  writeFiles(tasks, { "a/verifier/verify.sh": "\ufeffset -e\r\ntrue\r\n", "README.md": "", ".git/HEAD": "" });
  writeFileSync(join(tasks, "a/task.md"), prompt);
  const { rollouts } = await (await load({ tasks })).evaluate((await agent()).options);
  expect(rollouts.map(({ prompt, reward }) => [prompt.at(-1).content, reward])).toEqual([["Café\nnow", 1]]);
});

test.each([
  [{}, /has no tasks/],
  [{ "task.md": "Go." }, /is one task/],
  [{ "a/task.md": "Go." }, /a has no verifier\/verify.sh/],
  [{ "a/task.md": "", "a/verifier/verify.sh": "true" }, /task.md is empty/],
])("a folder with %j is refused with the cause", async (files, message) => {
  const tasks = scratchDir();
  writeFiles(tasks, files);
  await expect((await load({ tasks })).getDataset()).rejects.toThrow(message);
});

test("a missing folder is refused at load, and a row cannot name a path", async () => {
  await expect(load({ tasks: "no-such-folder" })).rejects.toThrow(/must be a folder.*no-such-folder/);
  const row = { prompt: "Go.", name: "../tasks/read-log" };
  const { error } = await (await load()).runRollout(row, { model: "baseline" });
  expect(error.message).toMatch(/info.name must name a task/);
});
