import { appendFileSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { codeFiles, withRelativePaths } from "../../dist/src/env/code-hash.js";
import { mergeShards } from "../../dist/src/store/merge.js";
import { loadPool } from "../support/backends.js";
import { runCli } from "../support/cli.js";
import { scratchDir } from "../support/scratch.js";
import { copyOf, expectSound, filesOf, loadQuiz, SERIAL, stopAfter, unfinishedRun } from "./support.js";

function project(files: Record<string, string>) {
  const dir = join(scratchDir(), "project");
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return (name = "") => join(dir, name);
}

const ENV = `import { SingleTurnEnv } from "rollpool";
import { grade } from "./lib/grade.js";
export default () =>
  new SingleTurnEnv({
    dataset: () => ["a", "b", "c"].map((question) => ({ question })),
    baseline: () => "reply",
    rubric: { grade },
  });
`;
const GRADED = { "env.ts": ENV, "lib/grade.ts": "export const grade = () => 1;\n" };
const REGRADE = "export const grade = () => 0;\n";

async function startRun(id: string, runDir = scratchDir()) {
  const stopped = (await loadQuiz({}, id)).evaluate({ ...SERIAL, runDir, ...stopAfter(2) });
  await expect(stopped).rejects.toMatchObject({ code: "CANCELLED" });
  return { ...SERIAL, runDir, resume: true };
}

const mismatch = (message: RegExp) => ({ code: "RUN_MISMATCH", message: expect.stringMatching(message) });

describe("the files of an environment", () => {
  const importedBy = (entry: string) =>
    withRelativePaths(codeFiles([entry]))
      .slice(1)
      .map(({ path }) => path);

  test.each([
    ['import { a } from "./a.js";', "a.ts"],
    ['import {\n  a,\n} from\n"./a";', "a.ts"],
    ["import'./a.mjs'", "a.mts"],
    ['export * from "./a.cjs";', "a.cts"],
    ['export { a } from "./a";', "a.tsx"],
    ['import a from "./a.json" with { type: "json" };', "a.json"],
    ['import a from "./a";', "a/index.mjs"],
    ['import a from ".";', "index.ts"],
    ['const a = require("./a");', "a.cjs"],
    ['const a = createRequire(import.meta.url)("./a.cjs");', "a.cjs"],
    ['const load = createRequire(import.meta.url);\nload("./a.cjs");', "a.cjs"],
    ["const a = () => import(`./a.js`);", "a.js"],
    ['const a = await import(\n/* lazy */ "./a.js?v=1");', "a.js"],
    ['await import(new URL("./a.js", import.meta.url));', "a.js"],
    ['import { type A, a } from "./a.js";', "a.ts"],
    ['import a from "@/a";', "src/a.ts"],
    ['import a from "#a";', "src/a.ts"],
    ['import a from "./sub";', "sub/main.js"],
  ])("%j reaches %s", (code, file) => {
    const at = project({
      "env.ts": code,
      [file]: "",
      "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
      "package.json": '{ "imports": { "#a": "./src/a.ts" } }',
      "sub/package.json": '{ "main": "main.js" }',
    });
    expect(importedBy(at("env.ts"))).toEqual([file]);
  });

  test("include a workspace's packages and a cycle, but no installed package, comment or type", () => {
    const at = project({
      "env.ts": `import "linked"; import "installed"; import "node:fs"; import "absent"; import "./absent";
// import "./unused.js";
/**
 * Copied from "./unused.js".
 */
import type { A } from "./unused.js";
Buffer.from("./unused.js");`,
      "unused.js": "",
      "packages/linked/index.js": 'import "../../env.ts";',
      "node_modules/installed/index.js": "",
    });
    symlinkSync(at("packages/linked"), at("node_modules/linked"), "junction");
    expect(importedBy(at("env.ts"))).toEqual(["packages/linked/index.js"]);
  });
});

describe("an edit to an imported file", () => {
  test("is refused by name, until it is accepted and recorded", async () => {
    const at = project(GRADED);
    const options = await startRun(at("env.ts"));
    writeFileSync(at("lib/grade.ts"), REGRADE);
    const env = await loadQuiz({}, at("env.ts"));
    const before = filesOf(options.runDir);
    await expect(env.evaluate(options)).rejects.toMatchObject(
      mismatch(/file lib\/grade\.ts\..*rescore.*acceptChanges/),
    );
    await expect(env.evaluate({ ...options, acceptChanges: true, envSeed: 1 })).rejects.toMatchObject(
      mismatch(/differs: the environment's seed/),
    );
    expect(filesOf(options.runDir)).toEqual(before);

    const accepted = await env.evaluate({ ...options, acceptChanges: true });
    expect(accepted.rollouts.map(({ reward }) => reward)).toEqual([1, 1, 0, 0, 0, 0]);
    const { metadata } = await env.evaluate(options);
    expect(metadata.accepted_changes).toEqual([{ at: expect.any(String), files: ["lib/grade.ts"], hidden_values: [] }]);
    await expectSound(options.runDir, 6);
  });

  test("is not made by moving the project, or by changing its line endings", async () => {
    const at = project(GRADED);
    const options = await startRun(at("env.ts"));
    for (const [name, text] of Object.entries(GRADED)) writeFileSync(at(name), text.replaceAll("\n", "\r\n"));
    renameSync(at(), at("../moved"));
    const { metadata } = await (await loadQuiz({}, at("../moved/env.ts"))).evaluate(options);
    expect(metadata).toMatchObject({ num_resumed: 2, accepted_changes: [] });
  });

  test("is noticed in a plan's source or helper, whose settings cannot be accepted", async () => {
    const plan = 'helpers = ["./notes.txt"]\n[sources.a]\nenv = "./env.ts"\n';
    const at = project({ ...GRADED, "plan.toml": plan, "notes.txt": "" });
    const options = await startRun(at("plan.toml"));
    writeFileSync(at("lib/grade.ts"), REGRADE);
    writeFileSync(at("notes.txt"), "new");
    const edited = await loadQuiz({}, at("plan.toml"));
    await expect(edited.evaluate(options)).rejects.toMatchObject(mismatch(/files notes\.txt, lib\/grade\.ts\./));
    appendFileSync(at("plan.toml"), "args = { a = 1 }\n");
    const replanned = await loadQuiz({}, at("plan.toml"));
    await expect(replanned.evaluate({ ...options, acceptChanges: true })).rejects.toMatchObject(mismatch(/plan\.toml/));
  });

  test("keeps shards from being merged", async () => {
    const at = project(GRADED);
    const dirs = [scratchDir(), scratchDir()];
    for (const [index, runDir] of dirs.entries()) {
      await (await loadQuiz({}, at("env.ts"))).evaluate({ ...SERIAL, runDir, shard: { index: index + 1, count: 2 } });
      writeFileSync(at("lib/grade.ts"), REGRADE);
    }
    await expect(mergeShards(dirs, scratchDir())).rejects.toMatchObject(mismatch(/lib\/grade\.ts/));
  });

  test("keeps a new worker out of the pool", async () => {
    const at = project(GRADED);
    const pool = await loadPool(at("env.ts"), {}, { numWorkers: 1, maxGroupsPerWorker: 1 });
    const refused = new Promise((resolve) => pool.on("workerExit", ({ message }) => message && resolve(message)));
    writeFileSync(at("lib/grade.ts"), REGRADE);
    pool.evaluate(SERIAL).catch(() => {});
    expect(await refused).toMatch(/file lib\/grade\.ts changed.*rescore.*acceptChanges/);
  });

  test("is refused by a bare -R, which names the flag that the summary then owns up to", async () => {
    const at = project(GRADED);
    await startRun(at("env.ts"), at("outputs/first"));
    writeFileSync(at("lib/grade.ts"), REGRADE);
    const command = ["eval", at("env.ts"), "-m", "baseline", "-r", "2", "-w", "0", "-R"];
    const refused = await runCli(command, { cwd: at() });
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringMatching(/lib\/grade\.ts.*--accept-changes/) });
    const accepted = await runCli([...command, "--accept-changes"], { cwd: at() });
    expect(accepted.stdout).toMatch(/2 kept from before.*Changed +lib\/grade\.ts/s);
  });
});

describe("a value that the run hides", () => {
  const resume = async (runDir: string, args: object, options: object = {}) =>
    (await loadQuiz(args)).evaluate({ ...SERIAL, runDir, resume: true, ...options });

  test.each([
    ["answer_token", (value: string) => ({ answer_token: value })],
    ["games.0.secretWord.password", (value: string) => ({ games: [{ secretWord: { password: value } }] })],
  ])("cannot change unawares: %s", async (name, argsWith) => {
    const { runDir } = await unfinishedRun(2, {}, argsWith("first-value"));
    expect((await resume(copyOf(runDir), argsWith("first-value"))).metadata.accepted_changes).toEqual([]);
    const changed = argsWith("second-value");
    await expect(resume(runDir, changed)).rejects.toMatchObject(mismatch(RegExp(`"${name}".*rotated.*acceptChanges`)));
    const { metadata } = await resume(runDir, changed, { acceptChanges: true });
    expect(metadata).toMatchObject({ num_resumed: 2, accepted_changes: [{ files: [], hidden_values: [name] }] });
    expect(metadata.env_args_check).toMatch(/^[0-9a-f]{4}$/);
    expect(JSON.stringify(filesOf(runDir))).not.toMatch(/(first|second)-value/);
  });

  test("cannot change in the sampling arguments either", async () => {
    const { runDir } = await unfinishedRun(2, { samplingArgs: { guide_token: 1 } });
    await expect(resume(runDir, {}, { samplingArgs: { guide_token: 2 } })).rejects.toMatchObject(
      mismatch(/"guide_token"/),
    );
  });

  test("may be rotated if it is plainly a credential, of which nothing is kept", async () => {
    const argsWith = (key: string) => ({ apiKey: key, hf_token: key, db: `postgres://me:${key}@localhost/x` });
    const { runDir } = await unfinishedRun(2, {}, argsWith("first"));
    expect(JSON.parse(readFileSync(join(runDir, "run.json"), "utf8")).env_args_check).toBeNull();
    expect((await resume(runDir, argsWith("second"))).metadata).toMatchObject({ num_resumed: 2, accepted_changes: [] });
  });
});
