// One file, so that its tests share one fresh clone and its installs. None of them touches the real dist.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { marked } from "marked";
import { publint } from "publint";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { startModel, toolCall } from "../support/model-server.js";
import { checkout, succeed, writeFiles } from "../support/program.js";
import { fixture } from "../support/scratch.js";
import { copyCheckout, quickNpm } from "./checkout-copy.js";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

/** The other tests turn source maps on. Users do not, and the package has none. */
const withoutSourceMaps = { NODE_OPTIONS: undefined };

const root = realpathSync(mkdtempSync(join(tmpdir(), "rollpool-package-")));
const clone = join(root, "a clone");
const project = join(root, "a project");
const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));
const npm = (cwd: string, ...args: string[]) => succeed(cwd, ["npm", ...args], { ...quickNpm, ...withoutSourceMaps });
const manifest = readJson(checkout, "package.json");
const tarball = join(root, `rollpool-${manifest.version}.tgz`);
const wordle = ["-n", "3", "-w", "2", "--json"];

beforeAll(() => copyCheckout(clone));
afterAll(() => rmSync(root, { recursive: true, force: true }));

function expectWordleRun(stdout: string) {
  const metadata = JSON.parse(stdout);
  expect(metadata).toMatchObject({ env_id: "wordle", num_rollouts: 3, num_errors: 0 });
  expect(metadata.avg_reward).toBeGreaterThan(0);
}

async function expectBinToPlayWordle(dir: string) {
  const bin = join(dir, "node_modules/.bin/rollpool");
  expectWordleRun((await succeed(dir, [bin, "eval", "wordle", "-m", "baseline", ...wordle])).stdout);
}

describe("a fresh clone", () => {
  test("evaluates Wordle with npm start, which installs and builds", async () => {
    expectWordleRun((await npm(clone, "start", "--silent", "--", ...wordle)).stdout);
    expect(statSync(join(clone, manifest.bin.rollpool)).mode & 0o111).toBe(0o111);
  });

  test("sets up again only what is out of date", async () => {
    const setUp = async () => (await succeed(clone, [process.execPath, "scripts/setup.js"], quickNpm)).stderr;
    await setUp();
    expect(await setUp()).toBe("");
    writeFiles(clone, { "dist/src/left-behind.js": "" });
    expect(await setUp()).toBe("Compiling...\nBundling the page...\n");
    expect(existsSync(join(clone, "dist/src/left-behind.js"))).toBe(false);
  });

  test("has a lock file that names no registry", () => {
    expect(readFileSync(join(clone, "package-lock.json"), "utf8")).not.toContain('"resolved"');
  });

  test("installs from its git URL, and evaluates Wordle", async () => {
    const dir = join(root, "from-git");
    const bare = join(root, "rollpool.git");
    await succeed(root, ["git", "clone", "--quiet", "--bare", clone, bare]);
    writeFiles(dir, { "package.json": "{}" });
    await npm(dir, "install", `git+${pathToFileURL(bare)}`);
    await expectBinToPlayWordle(dir);
  });
});

describe("installed from a tarball", () => {
  const expected = {
    thread: { rewards: [1, 1, 0], samePid: true, on_thread: 1 },
    process: { rewards: [1, 1, 0], samePid: false, on_thread: 0 },
  };

  const pkgDir = join(project, "node_modules/rollpool");
  const leftByExamples = [
    "examples/grpo/__pycache__/server.pyc",
    "examples/grpo/runs/first/results.jsonl",
    "examples/release-check/outputs/first/results.jsonl",
    "examples/trl/.venv/pyvenv.cfg",
  ];

  async function node(args: string[], handler?: Parameters<typeof startModel>[0]) {
    const { baseUrl } = await startModel(handler);
    return succeed(project, [process.execPath, ...args], { MODEL_URL: baseUrl, ...withoutSourceMaps });
  }

  beforeAll(async () => {
    writeFiles(clone, Object.fromEntries(leftByExamples.map((file) => [file, ""])));
    await npm(clone, "pack", "--pack-destination", root);
    cpSync(fixture("package"), project, { recursive: true });
    writeFiles(project, { "package.json": '{ "type": "module" }' });
    // TypeScript 5 is no dependency of the checkout, where its tsc would take the place of the newer one.
    await npm(project, "install", tarball, "typescript@5.9", `@types/node@${manifest.devDependencies["@types/node"]}`);
  });

  test("evaluates Wordle through the bin", () => expectBinToPlayWordle(project));

  test("ends a run that npx started with a view command that the reader's shell can find", async () => {
    const { stdout } = await npm(
      project,
      "exec",
      "--no",
      "--",
      "rollpool",
      "eval",
      "wordle",
      "-m",
      "baseline",
      "-n",
      "1",
    );
    expect(stdout).toContain("To read the rollouts: npx rollpool view outputs/");
  });

  test("holds the build, the docs, the examples and the Python client, and satisfies publint", async () => {
    const top = readdirSync(pkgDir).filter((name) => name !== "node_modules");
    expect(top.sort()).toEqual(["LICENSE", "README.md", "dist", "docs", "examples", "package.json", "python", "tasks"]);
    expect(readdirSync(join(pkgDir, "python")).sort()).toEqual(["LICENSE", "pyproject.toml", "src"]);
    expect(readFileSync(join(pkgDir, "python/pyproject.toml"), "utf8")).toContain(`version = "${manifest.version}"`);
    const built = readdirSync(join(pkgDir, "dist"), { recursive: true, encoding: "utf8" });
    expect(built.filter((name) => name.endsWith(".map"))).toEqual([]);
    expect((await publint({ pkgDir, pack: false, level: "warning" })).messages).toEqual([]);
  });

  test("holds nothing that running the examples left behind", () => {
    expect(leftByExamples.filter((file) => existsSync(join(pkgDir, file)))).toEqual([]);
  });

  test("holds every file that its README and docs link to, but the guide to changing a clone", () => {
    const dead: string[] = [];
    for (const page of ["README.md", ...readdirSync(join(pkgDir, "docs")).map((name) => `docs/${name}`)]) {
      if (!page.endsWith(".md")) continue;
      marked.walkTokens(marked.lexer(readFileSync(join(pkgDir, page), "utf8")), (token) => {
        if (!("href" in token) || /^[a-z]+:/.test(token.href)) return;
        const [path = ""] = decodeURI(token.href).split("#");
        if (!existsSync(join(pkgDir, dirname(page), path))) dead.push(`${page}: ${token.href}`);
      });
    }
    expect(dead).toEqual(["README.md: CONTRIBUTING.md"]);
  });

  test.each([
    ["5.9", project],
    ["7", checkout],
  ])("has types that TypeScript %s accepts without skipLibCheck", async (version, home) => {
    const compilerOptions = {
      target: "es2022",
      module: "nodenext",
      types: ["node"],
      strict: true,
      noEmit: true,
      // This leaves out only the compiler's own declarations, such as the DOM's. Every package's are still checked.
      skipDefaultLibCheck: true,
    };
    writeFiles(project, { "tsconfig.json": JSON.stringify({ compilerOptions, files: ["typed.ts", "squares.ts"] }) });
    const tsc = join(home, "node_modules/typescript/bin/tsc");
    expect((await node([tsc, "--version"])).stdout).toContain(`Version ${version}.`);
    const { stdout } = await node([tsc, "--listFiles"]);
    const packages = new Set(stdout.match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+/g));
    const others = [...packages].filter((name) => !name.includes("typescript"));
    expect(others.sort()).toEqual(["@types/node", "rollpool", "undici-types", "zod"]);
  });

  test("loads rollpool/ai-sdk with no AI SDK installed", async () => {
    const script = 'console.log(Object.keys(await import("rollpool/ai-sdk")).join())';
    expect((await node(["--input-type=module", "--eval", script])).stdout).toBe("fromAiSdk\n");
  });

  test("works from CommonJS through import()", async () => {
    expect(JSON.parse((await node(["from-commonjs.cjs"])).stdout)).toEqual(expected);
  });

  test("works from a harness that esbuild bundled", async () => {
    await build({
      absWorkingDir: project,
      entryPoints: ["harness.js"],
      outfile: "out/harness.js",
      bundle: true,
      minify: true,
      platform: "node",
      format: "esm",
      external: ["rollpool"],
    });
    expect(JSON.parse((await node(["out/harness.js"])).stdout)).toEqual(expected);
  });

  test("works from a vitest test", async () => {
    await node([join(checkout, "node_modules/vitest/vitest.mjs"), "run", "from-vitest"]);
    expect(readJson(project, "from-vitest.json")).toEqual(expected);
  });

  test("runs what was written against another copy", async () => {
    for (const name of ["rollpool", "zod"]) {
      cpSync(join(project, "node_modules", name), join(project, "second/node_modules", name), { recursive: true });
    }
    const { stdout } = await node(["two-copies.js"], ({ body, last }) =>
      body.messages.at(-1)?.role === "tool" ? last : toolCall("lookup", { word: "quux" }),
    );
    expect(JSON.parse(stdout)).toEqual({ distinct: true, rewards: [1, 1, 1], recognised: true, code: "ENV_NOT_FOUND" });
  });

  test.each(["none", "thread", "process"])("is a guest, even if never closed (isolation: %s)", async (isolation) => {
    const report = `guest-${isolation}.json`;
    expect(await node(["guest.js", isolation, report])).toEqual({ status: 0, stdout: "", stderr: "" });
    const { before, after, pids, rewards } = readJson(project, report);
    expect(rewards).toEqual([1, 1, 0]);
    expect(after).toEqual(before);
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  });
});

function isRunning(pid: number) {
  // An orphan that has ended stays listed until something reaps it, which in a container may be never.
  const { stdout, error } = spawnSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" });
  if (error) throw error;
  return /^[^Z]/.test(stdout.trim());
}
