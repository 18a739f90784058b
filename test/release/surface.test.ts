import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lostSurface } from "../../scripts/surface-losses.js";
import { checkout, runProgram, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const released = readFileSync(new URL("03e6d3d/surface.txt", import.meta.url), "utf8");

function lossesAfter(from: string | RegExp, to: string) {
  const edited = released.replace(from, to);
  expect(edited).not.toBe(released);
  return lostSurface(released, edited);
}

test.each([
  ["a moved entry file", "dist/src/cli/main.js", "dist/cli.js"],
  ["a new built-in", "\nqa\n", "\nqa\nquiz\n"],
  ["a new flag, and a new spelling", "  --force\n", "  -f, --force\n  --quiet\n"],
  ["a renamed value of a flag", "--row <n>", "--row <index>"],
  ["a new optional operand", "rollpool init <name>", "rollpool init <folder> [template]"],
  ["a renamed command that keeps an alias", "rollpool list", "rollpool ls |list"],
  ["renamed unexported types", /\b(Seen|BackendEnvironment|resultSchema|Source_2|PoolStats)\b/g, "New$1"],
  ["a renamed type parameter", /\bField\b/g, "Name"],
  ["a renamed argument", "loadRun(path: string)", "loadRun(dir: string)"],
  ["a new optional argument", "loadRun(path: string)", "loadRun(path: string, options?: LoadOptions)"],
  ["a new argument for a callback", "(progress: Progress)", "(progress: Progress, elapsedMs: number)"],
  ["a new option", "    envSeed?: number;", "    envSeed?: number;\n    prices?: object;"],
  ["an option that becomes optional", "batchSize: number", "batchSize?: number"],
  ["a new member of a union", '"process" | "thread"', '"vm" | "thread" | "process"'],
  ["a new key of a record", /( +)kept_messages: z.ZodNumber;/g, "$&\n$1actor: z.ZodNullable<z.ZodString>;"],
  [
    "a schema that becomes a plain type",
    "z.infer<typeof usageSchema>",
    "{ prompt_tokens: number; completion_tokens: number; total_tokens: number }",
  ],
  ["a member that moves to a base", "interface Stop {", "interface Stop extends Base {}\ninterface Base {"],
  ["a new import", "import { z } from 'zod';", "import { A } from 'a';\n$&"],
])("%s is no loss", (_, from, to) => {
  expect(lossesAfter(from, to)).toEqual([]);
});

test.each([
  ['"./ai-sdk"', '"./sdk"', "the export ./ai-sdk (types) is gone"],
  [">=20.20", ">=22", "Node was >=20.20, and is >=22"],
  ["\nqa\n", "\n", "qa is gone"],
  ["rollpool list\n  --json\n", "rollpool list\n", "rollpool list --json is gone"],
  ["rollpool list\n  --json\n", "", "rollpool list is gone"],
  ["-T, --temperature", "--temperature", "rollpool eval -T is gone"],
  ["--cache [dir]", "--cache <dir>", "--cache takes its value differently"],
  ["--row <n>", "--row <n> (required)", "rollpool play --row is now required"],
  ["--isolation <kind>", "--isolation <kind> (one of process)", "--isolation no longer takes every value"],
  ["; from ROLLPOOL_REDIS_URL", "", 'has lost "from ROLLPOOL_REDIS_URL"'],
  ["view [dir]", "view <dir>", "rollpool view needs more operands"],
  ["<dirs...>", "<dir>", "rollpool merge takes fewer operands"],
  ["export function loadRun", "function loadRun", "loadRun is no longer exported"],
  ["export function fromAiSdk", "export function fromSdk", "rollpool/ai-sdk: fromAiSdk is no longer exported"],
  [/export class ToolError[\s\S]*?\n}/, "export interface ToolError {}", "ToolError is now only a type"],
  ["class ToolError extends Error", "class ToolError", "ToolError.(extends Error) is gone"],
  ["    close(): Promise<void>;\n", "", "EnvClient.close is gone"],
  ["    stats(): PoolStats;", "    private stats;", "EnvClient.stats is gone"],
  ["    maxDepth: number;\n", "", "limits.maxDepth is gone"],
  ["    workerReady: {", "    ready: {", "workerReady is gone"],
  ["    letters?: string;\n", "", "scorers.choice(argument 1).letters is gone"],
  ["    num_errors: z.ZodNumber;\n", "", "Metadata.num_errors is gone"],
  ["seed: z.ZodNumber;\n    prompt", "seed: z.ZodString;\n    prompt", "seed was number, and is string"],
  ["attempts: z.ZodNumber", "attempts: z.ZodOptional<z.ZodNumber>", "attempts may now be missing"],
  ["attempts: z.ZodNumber", "attempts: z.ZodNullable<z.ZodNumber>", "attempts may now be null"],
  [' | "PLAN_DRIFT"', "", 'can no longer be "PLAN_DRIFT"'],
  ["envSeed?: number", "envSeed: number", "envSeed is now required"],
  ["    envSeed?: number;", "$&\n    prices: object;", "prices is new and required"],
  ["loadRun(path: string)", "loadRun(path: string, strict: boolean)", "loadRun needs more arguments"],
  ["(progress: Progress)", "()", "onProgress(argument 1) is gone"],
  ["stateColumns?: readonly string[]", "stateColumns?: string[]", "was ReadonlyArray, and is Array"],
  [/export function readDataset<R>[\s\S]*?AsyncIterable<R>;/, "", "readDataset has fewer type parameters"],
  ["interface SetupContext<R = AnyRow,", "interface SetupContext<R,", "SetupContext needs more type arguments"],
])("changing %j to %j is a loss", (from, to, message) => {
  expect(lossesAfter(from, to)).toContainEqual(expect.stringContaining(message));
});

test("refreshing the snapshot refuses a loss, and leaves the snapshot alone", async () => {
  const dir = scratchDir();
  cpSync(join(checkout, "package.json"), join(dir, "package.json"));
  for (const name of ["dist", "node_modules"]) symlinkSync(join(checkout, name), join(dir, name), "junction");
  writeFiles(dir, {
    "test/surface.txt": "as it was",
    "test/release/earlier/surface.txt": "# Built-in environments\n\nretired\n",
  });
  const { status, stderr } = await runProgram(dir, [process.execPath, join(checkout, "scripts/surface.js"), "--write"]);
  expect(stderr).toContain("Since earlier, in Built-in environments: retired is gone.");
  expect(status).toBe(1);
  expect(readFileSync(join(dir, "test/surface.txt"), "utf8")).toBe("as it was");
});
