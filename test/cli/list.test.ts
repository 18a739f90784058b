import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { DESCRIPTIONS } from "../../dist/src/catalog/descriptions.js";
import { parametersOf } from "../../dist/src/cli/print/parameters.js";
import { builtInNames } from "../../dist/src/env/resolve.js";
import { runCli } from "../support/cli.js";

test("the table of descriptions names exactly the folders of the catalog, but for what the benchmarks share", () => {
  const entries = readdirSync(new URL("../../src/catalog/", import.meta.url), { withFileTypes: true });
  const folders = entries
    .filter((entry) => entry.isDirectory() && entry.name !== "benchmarks")
    .map((entry) => entry.name);
  expect(Object.keys(DESCRIPTIONS).sort()).toEqual(folders.sort());
});

test("list --json has each built-in, with its arguments and whether it has a baseline", async () => {
  const { status, stdout } = await runCli(["list", "--json"]);
  const listed = JSON.parse(stdout);
  expect(status).toBe(0);
  expect(listed.map(({ name }) => name)).toEqual(builtInNames());
  expect(listed.filter(({ description }) => !description)).toEqual([]);
  expect(listed.find(({ name }) => name === "wordle")).toMatchObject({
    arguments: [{ name: "games", type: "integer", required: false, default: 100 }],
    has_baseline: true,
  });
  expect(listed.find(({ name }) => name === "gsm8k").has_baseline).toBe(false);
});

test("list shows descriptions and defaults", async () => {
  const { stdout } = await runCli(["list"]);
  expect(stdout).toMatch(/^wordle: Guess .*\n {2}baseline: yes\n {2}arguments:\n {4}games {2}integer {2}default 100/m);
});

test("an argument says whether it is required, and which values it takes", () => {
  const properties = { path: { type: "string" }, level: { enum: ["easy", "hard"], default: "easy" } };
  expect(parametersOf({ properties, required: ["path"] })).toEqual([
    { name: "path", type: "string", required: true, default: null, description: null },
    { name: "level", type: '"easy" | "hard"', required: false, default: "easy", description: null },
  ]);
});

test("list says whether the Python built-ins have a baseline, with no Python", async () => {
  const { stdout, stderr } = await runCli(["list", "--json"], { env: { VIRTUAL_ENV: "/nowhere" } });
  const baselines = Object.fromEntries(JSON.parse(stdout).map(({ name, has_baseline }) => [name, has_baseline]));
  expect(baselines).toMatchObject({ "reasoning-gym": true, textarena: false });
  expect(stderr).toBe("");
});
