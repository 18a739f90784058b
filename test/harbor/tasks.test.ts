import { chmodSync, cpSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { imagesIn, renameImages } from "../../dist/src/env/harbor/images/dockerfile.js";
import { standInFor } from "../../dist/src/env/harbor/images/names.js";
import { TaskSet } from "../../dist/src/env/harbor/tasks/task-set.js";
import { getsNetwork } from "../../dist/src/env/harbor/trial/network.js";
import { joinSteps, mainReward, readRewards } from "../../dist/src/env/harbor/trial/rewards.js";
import { type TaskFiles, writeTasks } from "../support/harbor-tasks.js";
import { scratchDir } from "../support/scratch.js";

const open = (tasks: string, ignoreKeys: string[] = []) => TaskSet.open({ tasks, ignoreKeys });
const rowsOf = async (tasks: string) => JSON.parse(JSON.stringify((await open(tasks)).rows()));
const read = async (files: TaskFiles, ignoreKeys?: string[]) =>
  (await open(writeTasks(scratchDir(), { one: files }), ignoreKeys)).read({ name: "one" });
const toml = (text: string) => ({ "task.toml": text });

test("a folder gives a row for each task in order, a broken one included, and a task's own folder gives one", async () => {
  const folder = writeTasks(scratchDir(), {
    b: { "instruction.md": "\ufeff# BENCHMARK canary 1\r\n<!-- Canary 2 -->\r\n\r\nSort.\r\n# A canary sings." },
    a: { "task.toml": null },
  });
  const rows = await rowsOf(folder);
  expect(rows).toMatchObject([
    { example_id: "a" },
    { example_id: "b", task: "b", prompt: "Sort.\n# A canary sings.", info: { name: "b" } },
  ]);
  expect(await rowsOf(join(folder, "b"))).toEqual([rows[1]]);
  expect(JSON.stringify(rows)).not.toContain(folder);
});

test("a row is the same in any place, and changes with any file of its task", async () => {
  const folder = writeTasks(scratchDir(), { one: {} });
  const copy = scratchDir();
  cpSync(folder, copy, { recursive: true });
  const [row] = await rowsOf(folder);
  expect(await rowsOf(copy)).toEqual([row]);

  writeFileSync(join(copy, "one/tests/test.sh"), "exit 0");
  chmodSync(join(folder, "one/solution/solve.sh"), 0o755);
  for (const changed of [folder, copy]) {
    const tasks = await open(changed);
    expect(tasks.rows()[0].info).not.toEqual(row.info);
    expect(() => tasks.read(row.info)).toThrow("has changed since its row was made");
  }
});

test("a row does not read its folder until it is used", async () => {
  const folder = writeTasks(scratchDir(), { one: {} });
  const [row] = (await open(folder)).rows();
  writeFileSync(join(folder, "one/instruction.md"), "Written later.");
  expect(row.prompt).toBe("Written later.");
});

test.each<[TaskFiles, string, string]>([
  [{ "environment/docker-compose.yaml": "services: {}" }, "UNSUPPORTED_TASK", "Docker Compose"],
  [toml("[environment]\ngpus = 1"), "UNSUPPORTED_TASK", "GPUs"],
  [toml('[environment.tpu]\ntype = "v4"\ntopology = "2x2"'), "UNSUPPORTED_TASK", "TPU"],
  [toml('[environment]\nos = "Windows"'), "UNSUPPORTED_TASK", '"windows"'],
  [toml('[[environment.mcp_servers]]\nname = "a"'), "UNSUPPORTED_TASK", "mcp_servers"],
  [toml('artifacts = [{ source = "/a", service = "db" }]'), "UNSUPPORTED_TASK", 'service = "db"'],
  [toml("[verifier]\nrestart = true"), "UNSUPPORTED_TASK", '"ignoreKeys": ["verifier.restart"]'],
  [toml("[agent"), "INVALID_TASK", "not TOML"],
  [toml('[agent]\ntimeout_sec = "long"'), "INVALID_TASK", "agent.timeout_sec"],
  [toml('[[steps]]\nname = "../up"'), "INVALID_TASK", "name of a folder"],
  [toml('[[steps]]\nname = "a"'), "INVALID_TASK", "steps/a/instruction.md is missing"],
  [{ "tests/test.sh": null }, "INVALID_TASK", "tests/test.sh is missing"],
  [{ "environment/Dockerfile": null }, "INVALID_TASK", "nor a docker_image"],
  [{ "instruction.md": "# canary\n" }, "INVALID_TASK", "is empty"],
])("%o is refused with %s, by name", async (files, code, words) => {
  await expect(read(files)).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
});

test("an unknown key can be passed over by name", async () => {
  const task = await read(toml("[verifier]\nrestart = true\ntimeout_sec = 7"), ["verifier.restart"]);
  expect(task.steps[0].verifier.timeoutSec).toBe(7);
});

test("the first schema's keys are read", async () => {
  const { environment } = await read(toml('version = "1.0"\n[environment]\nmemory = "1.5G"\nallow_internet = false'));
  expect(environment).toMatchObject({ config: { memory: 1536 }, network: "no-network" });
});

test("a link may lead within its task, but not to another file of the machine", async () => {
  const folder = writeTasks(scratchDir(), { prompt: { "instruction.md": null }, tests: {}, inner: {} });
  writeFileSync(join(folder, "private.txt"), "Private words.");
  symlinkSync("../private.txt", join(folder, "prompt/instruction.md"));
  symlinkSync("../../private.txt", join(folder, "tests/tests/data"));
  symlinkSync("../instruction.md", join(folder, "inner/tests/data"));
  const tasks = await open(folder);
  expect(JSON.stringify(tasks.rows())).not.toContain("Private");
  expect(() => tasks.read({ name: "prompt" })).toThrow("instruction.md is a link that leads out");
  expect(() => tasks.read({ name: "tests" }).folder.list("tests")).toThrow("tests/data is a link that leads out");
  expect(tasks.read({ name: "inner" }).folder.list("tests")).toHaveLength(2);
});

test(".harborignore keeps files of the tests out of the container", async () => {
  const names = ["a.log", "keep.log", "deep/b.log", "deep/top", "top", "cache/x", "deep/cache", "raw/x", "raw/y"];
  const { folder } = await read({
    ...Object.fromEntries(names.map((name) => [`tests/${name}`, ""])),
    "tests/.harborignore": "# Notes\n*.log\n!keep.log\n/top\ncache/\nraw/**\n!raw/y\n",
  });
  const listed = folder.list("tests").map(({ name }) => name);
  expect(listed).toEqual(["deep/cache", "deep/top", "keep.log", "raw/y", "test.sh"]);
});

test("a container gets an allowed network only if all that runs in it asks for all of it", async () => {
  const gets = async (text: string) => {
    const task = await read(toml(text));
    return [task.environment, task.steps[0].verifier.environment].map((one) => one && getsNetwork(task, one));
  };
  expect(await gets("")).toEqual([true, undefined]);
  expect(await gets('[environment]\nnetwork_mode = "no-network"')).toEqual([false, undefined]);
  expect(await gets('[verifier.environment]\nnetwork_mode = "no-network"')).toEqual([true, false]);
  await expect(gets('[agent]\nnetwork_mode = "no-network"')).rejects.toThrow("only some");
  await expect(gets('[environment]\nnetwork_mode = "allowlist"')).rejects.toThrow("allowlist");
});

test.each([
  [undefined, undefined],
  [undefined, ""],
  [undefined, "0x1"],
  [undefined, "1e999"],
  [undefined, "1\n1"],
  ["", "1"],
  ["{}", "1"],
  ["1", "1"],
  ['{"reward": "1"}', "1"],
])("reward.json %j with reward.txt %j is no reward", (json, text) => {
  expect(readRewards(json, text)).toBeTypeOf("string");
});

test("steps are joined by key, and one key or their mean is the reward", () => {
  const steps = [new Map(Object.entries({ speed: 1, style: 1 })), new Map([["speed", 0.5]])];
  const mean = joinSteps(steps, "mean");
  expect(Object.fromEntries(mean)).toEqual({ speed: 0.75, style: 0.5 });
  expect(Object.fromEntries(joinSteps(steps, "final"))).toEqual({ speed: 0.5 });
  expect(mainReward(mean, undefined)).toBe(0.625);
  expect(mainReward(mean, "style")).toBe(0.5);
  expect(() => mainReward(mean, "size")).toThrow("speed, style");
});

test("the images of every stage are renamed, and no stage, script or comment is", () => {
  const lines = (base: string, tools: string, last: string) => [
    "ARG BASE=ubuntu:22.04",
    `from --platform=linux/amd64 ${base} AS Build`,
    "# FROM comment",
    "RUN python3 -c 'x = 1; \\",
    "from os import path'",
    "COPY <<EOF /query.sql",
    "FROM users",
    "EOF",
    "FROM build",
    "FROM \\",
    `  ${last}`,
    "COPY --from=build /a /a",
    "COPY --from=0 /a /a",
    `COPY --chown=1 --from=${tools} /b /b`,
    "FROM scratch",
  ];
  const dockerfile = lines("$BASE", "tools:2", "debian").join("\n");
  expect(imagesIn(dockerfile)).toEqual(["ubuntu:22.04", "debian", "tools:2"]);
  const renamed = renameImages(dockerfile, (image) => `our/${image}`);
  expect(renamed.split("\n")).toEqual(lines("our/ubuntu:22.04", "our/tools:2", "our/debian"));
});

test("a stand-in is found under any spelling of its image, but not for another tag", () => {
  const images = { ubuntu: "localhost/ours:1" };
  expect(standInFor("library/ubuntu:latest", images)).toBe("localhost/ours:1");
  expect(standInFor("ubuntu:22.04", images)).toBeUndefined();
  expect(standInFor("constructor", images)).toBeUndefined();
});
