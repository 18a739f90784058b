import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratchDir } from "../support/scratch.js";

const root = fileURLToPath(new URL("../../", import.meta.url));

/** A project with rollpool's declarations installed, since only there must emitted types be named through `exports`. */
function consumer() {
  const dir = scratchDir();
  const installed = join(dir, "node_modules/rollpool");
  const filter = (path: string) => path.endsWith(".d.ts") || statSync(path).isDirectory();
  cpSync(join(root, "dist"), join(installed, "dist"), { recursive: true, filter });
  cpSync(join(root, "package.json"), join(installed, "package.json"));
  for (const name of ["zod", "valibot", "arktype", "openai", "@types"]) {
    symlinkSync(join(root, "node_modules", name), join(dir, "node_modules", name), "junction");
  }
  for (const name of ["cases", "tsconfig.json"]) {
    cpSync(join(root, "test/types", name), join(dir, name), { recursive: true });
  }
  writeFileSync(join(dir, "package.json"), '{ "type": "module" }');
  return dir;
}

test("a user's project infers its types with no cast, has its mistakes refused, and emits declarations", () => {
  const dir = consumer();
  const emit = ["--noEmit", "false", "--emitDeclarationOnly", "--rootDir", "cases", "--outDir", "out"];
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  const { stdout, stderr, status } = spawnSync(process.execPath, [tsc, ...emit], { cwd: dir, encoding: "utf8" });
  expect(stdout + stderr).toBe("");
  expect(status).toBe(0);
  expect(readFileSync(join(dir, "out/module.d.ts"), "utf8")).toContain("SingleTurnEnv<");
});
