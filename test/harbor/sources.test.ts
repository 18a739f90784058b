import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { readGitAddress } from "../../dist/src/env/harbor/tasks/git.js";
import { TaskSet } from "../../dist/src/env/harbor/tasks/task-set.js";
import { writeTasks } from "../support/harbor-tasks.js";
import { scratchDir } from "../support/scratch.js";

let cache = "";
beforeEach(() => {
  cache = scratchDir();
  vi.stubEnv("ROLLPOOL_CACHE_DIR", cache);
});
afterEach(() => vi.unstubAllEnvs());

async function rowsOf(tasks: string, dataset?: string) {
  return JSON.parse(JSON.stringify((await TaskSet.open({ tasks, dataset, ignoreKeys: [] })).rows()));
}
const promptsOf = async (tasks: string, dataset?: string) =>
  (await rowsOf(tasks, dataset)).map(({ example_id, prompt }) => `${example_id}: ${prompt}`);

/** The task set/a says "Old." in the first commit and "New." in the second. */
function repository() {
  const folder = scratchDir();
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  const git = (...args: string[]) => execFileSync("git", [...identity, ...args], { cwd: folder, encoding: "utf8" });
  const commit = (text: string) => {
    writeTasks(folder, { "set/a": { "instruction.md": text }, "other/b": {} });
    git("add", "--all");
    git("commit", "--quiet", "--message", text);
    return git("rev-parse", "HEAD").trim();
  };
  git("init", "--quiet", "--initial-branch=main");
  git("config", "uploadpack.allowFilter", "true");
  writeFileSync(join(folder, "registry.json"), registry({ own: [{ name: "mine", path: "set/a" }] }));
  return { folder, url: pathToFileURL(folder).href, first: commit("Old."), second: commit("New.") };
}

function registry(datasets: Record<string, object[]>) {
  return JSON.stringify(Object.entries(datasets).map(([name, tasks]) => ({ name, version: "1.0", tasks })));
}

test.each([
  ["https://example.com/org/set.git@abc1234/a/b", "https://example.com/org/set.git", "a/b"],
  ["https://me:word@example.com/set@abc1234:a", "https://me:word@example.com/set", "a"],
  ["git@example.com:org/set.git@abc1234", "git@example.com:org/set.git", ""],
])("%s is a URL, a commit and a path", (text, url, path) => {
  expect(readGitAddress(text)).toEqual({ url, revision: "abc1234", path });
});

test("a folder at a commit is fetched once and alone, and gives the rows that it does on disk", async () => {
  const { folder, url, second } = repository();
  const local = await rowsOf(join(folder, "set"));
  const address = `${url}@${second}/set`;
  expect(await Promise.all([rowsOf(address), rowsOf(address), rowsOf(address)])).toEqual([local, local, local]);
  const entries = readdirSync(join(cache, "tasks"));
  expect(entries).toHaveLength(1);
  expect(existsSync(join(cache, "tasks", entries[0], "tree/other"))).toBe(false);
  rmSync(folder, { recursive: true });
  expect(await rowsOf(address)).toEqual(local);
});

test("an earlier commit, the start of a hash, a branch and a registry in the repository all serve", async () => {
  const { url, first } = repository();
  expect(await promptsOf(`${url}@${first}:set/a`)).toEqual(["a: Old."]);
  expect(await promptsOf(`${url}@${first.slice(0, 9)}/set`)).toEqual(["a: Old."]);
  expect(await promptsOf(`${url}@main/set/`)).toEqual(["a: New."]);
  expect(await promptsOf(`${url}@${first}/registry.json`)).toEqual(["mine: Old."]);
});

test("a registry lists tasks at several commits and beside itself, and a missing one is still a row", async () => {
  const { url, first, second } = repository();
  const file = join(writeTasks(scratchDir(), { near: { "instruction.md": "Near." } }), "registry.json");
  const at = (name: string, git_commit_id: string, path = "set/a") => ({ name, git_url: url, git_commit_id, path });
  const mixed = [at("new", second), { name: "near", path: "near" }, at("old", first), at("gone", first, "set/z")];
  writeFileSync(file, registry({ mixed, twice: [at("a", first), at("a", second)] }));
  const prompts = ["new: New.", "near: Near.", "old: Old.", "gone: This task cannot be run."];
  expect(await promptsOf(file, "mixed@1.0")).toEqual(prompts);
  await expect(rowsOf(file)).rejects.toThrow('Set "dataset" to one, such as mixed@1.0, twice@1.0');
  await expect(rowsOf(file, "mixd")).rejects.toThrow(/no dataset "mixd".*mixed/);
  await expect(rowsOf(file, "twice")).rejects.toThrow('lists the task "a" twice');
});

test("a source that cannot be used is refused with the reason, and nothing in it is taken for an option", async () => {
  const { url, first } = repository();
  const file = join(scratchDir(), "registry.json");
  const listing = (task: object) => {
    writeFileSync(file, registry({ set: [{ name: "a", git_url: url, git_commit_id: first, path: "set/a", ...task }] }));
    return rowsOf(file);
  };
  await expect(listing({ git_url: "--version" })).rejects.toThrow("is not an https, ssh, git or file URL");
  await expect(listing({ git_commit_id: "--all" })).rejects.toThrow("is not a commit");
  await expect(listing({ path: "../up" })).rejects.toThrow("no path inside a repository");
  await expect(rowsOf(`${url}@${first}/--help`)).rejects.toThrow('has nothing at "--help"');
  await expect(rowsOf(url)).rejects.toThrow("names no commit");
  await expect(rowsOf(`${url}@${"0".repeat(39)}1/set`)).rejects.toThrow("has no commit");
  await expect(rowsOf(scratchDir())).rejects.toThrow("There is no task.toml");
});
