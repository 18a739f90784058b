// Runs the real build scripts on a project of a few files, since other tests are using the real dist.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkout, runProgram, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const COMPILED = "Compiling...\n";
const COMPILED_AND_BUNDLED = "Compiling...\nBundling the page...\n";

async function builtProject() {
  const dir = scratchDir();
  cpSync(join(checkout, "scripts"), join(dir, "scripts"), { recursive: true });
  cpSync(join(checkout, "tsconfig.json"), join(dir, "tsconfig.json"));
  mkdirSync(join(dir, "node_modules"));
  // Not the whole folder, since the build keeps its notes in .cache.
  for (const name of readdirSync(join(checkout, "node_modules")).filter((one) => !one.startsWith("."))) {
    symlinkSync(join(checkout, "node_modules", name), join(dir, "node_modules", name));
  }
  writeFiles(dir, {
    "package.json": '{ "type": "module", "bin": {} }',
    "package-lock.json": '{ "packages": {} }',
    "src/edited.ts": "export const edited = 1;",
    "src/old/gone.ts": "export const gone = 1;",
    "src/shown.ts": 'export const shown = "first title";',
    "page/main.tsx": 'import { shown } from "../src/shown.js"; document.title = shown;',
  });
  const build = () => runProgram(dir, [process.execPath, "scripts/setup.js"]);
  const read = (path: string) => readFileSync(join(dir, path), "utf8");
  expect(await build()).toMatchObject({ status: 0, stderr: COMPILED_AND_BUNDLED });
  return { dir, build, read };
}

test("an edit rewrites only its own output, and a deleted source leaves nothing behind", async () => {
  const { dir, build, read } = await builtProject();
  const writtenAt = () => ["dist/src/shown.js", "dist/page/main.js"].map((path) => statSync(join(dir, path)).mtimeMs);
  const before = writtenAt();
  expect(await build()).toMatchObject({ status: 0, stderr: "" });

  writeFiles(dir, { "src/edited.ts": "export const edited = 2;" });
  rmSync(join(dir, "src/old"), { recursive: true });
  expect(await build()).toMatchObject({ status: 0, stderr: COMPILED });
  expect(read("dist/src/edited.js")).toContain("edited = 2");
  expect(readdirSync(join(dir, "dist/src"))).not.toContain("old");
  expect(writtenAt()).toEqual(before);

  writeFiles(dir, { "src/old/gone.ts": "export const gone = 1;" });
  await build();
  expect(existsSync(join(dir, "dist/src/old/gone.js"))).toBe(true);
});

test("the page is bundled again when a file of src that it imports changes", async () => {
  const { dir, build, read } = await builtProject();
  writeFiles(dir, { "src/shown.ts": 'export const shown = "second title";' });
  expect(await build()).toMatchObject({ status: 0, stderr: COMPILED_AND_BUNDLED });
  expect(read("dist/page/main.js")).toContain("second title");
});

test("a type error fails every build until it is corrected", async () => {
  const { dir, build, read } = await builtProject();
  writeFiles(dir, { "src/edited.ts": "export const edited: string = 2;" });
  for (const _ of ["first", "second"]) {
    expect(await build()).toMatchObject({ status: 1, stderr: expect.stringContaining("src/edited.ts") });
  }
  writeFiles(dir, { "src/edited.ts": "export const edited = 1;" });
  expect(await build()).toMatchObject({ status: 0, stderr: COMPILED });
  expect(read("dist/src/edited.js")).toContain("edited = 1");
});

test("a built file that was edited is built again", async () => {
  const { dir, build, read } = await builtProject();
  writeFiles(dir, { "dist/src/edited.js": "" });
  await build();
  expect(read("dist/src/edited.js")).toContain("edited = 1");
});
