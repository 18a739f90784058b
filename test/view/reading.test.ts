import { appendFileSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment, loadRun, SingleTurnEnv } from "rollpool";
import { expect, onTestFinished, test, vi } from "vitest";
import { RunReader } from "../../dist/src/analysis/view/run-reader.js";
import { scratchDir } from "../support/scratch.js";
import { gate, saveRun, startView } from "./support.js";

const run = "run";

async function saved(script = {}) {
  const dir = join(scratchDir(), run);
  const outputs = await saveRun(dir, script);
  const edit = (name: string, change: (text: string) => string) =>
    writeFileSync(join(dir, name), change(readFileSync(join(dir, name), "utf8")));
  return { dir, edit, ...outputs };
}

/** A run that was stopped when it reached `row`. */
async function stopped(row: number) {
  const dir = join(scratchDir(), run);
  const stop = new AbortController();
  const script = { before: (at) => at === row && stop.abort() };
  await expect(saveRun(dir, script, { signal: stop.signal, maxConcurrent: 2 })).rejects.toThrow();
  return dir;
}

test("filters, sorts with what has no value last, and pages", async () => {
  const { ask, places } = await startView((await saved({ rows: 30 })).dir);
  const rows = async (params: object) => [
    ...new Set((await places({ run, ...params })).map((place) => parseInt(place, 10))),
  ];
  expect(await rows({ outcome: "low", source: "early" })).toEqual([3, 7, 11]);
  expect(await rows({ stop: "error" })).toEqual([5]);
  expect(await rows({ error: "TOOL_FAILED", max: 1 })).toEqual([]);
  expect(await rows({ min: 1, source: "early", sort: "-metric:size" })).toEqual([14, 13, 12, 10, 9, 8, 6, 4, 2, 1, 0]);
  expect(await rows({ sort: "reward", from: 54 })).toEqual([28, 29, 5]);
  expect(await rows({ sort: "-reward", from: 54 })).toEqual([23, 27, 5]);
  expect(await rows({ search: "ABACUS" })).toEqual([5]);
  expect(await rows({ search: "stop_condition" })).toEqual([]);
  expect(await rows({ search: "(.*" })).toEqual([]);
  expect(await ask("rollouts", { run, search: "double" })).toMatchObject({ total: 60, next: 50 });
  expect(await ask("rollouts", { run, from: 500 })).toMatchObject({ items: [], total: 60, next: null });
  for (const bad of [{ from: -1 }, { sort: "colour" }, { outcome: "odd" }, { min: "" }])
    expect((await ask("rollouts", { run, ...bad })).status).toBe(400);
});

async function longRun() {
  const dir = join(scratchDir(), run);
  const dataset = Array.from({ length: 500 }, (_, row) => ({ question: `Row ${row}.` }));
  const env = await loadEnvironment(new SingleTurnEnv({ dataset, baseline: () => "Yes." }));
  await env.evaluate({ model: "baseline", rolloutsPerExample: 4, runDir: dir });
  await env.close();
  return new RunReader(run, dir);
}

test("works in short turns, each going on from the last, when reading is slow", async () => {
  const reader = await longRun();
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 100));
  onTestFinished(() => clock.mockRestore());
  const shares = [];
  const ask = (query: string) => {
    try {
      return reader.use(({ rollouts }) => rollouts.rollouts(new URLSearchParams(query)));
    } catch (thrown) {
      expect(thrown.share).toBeGreaterThan(shares.at(-1) ?? 0);
      shares.push(thrown.share);
      return ask(query);
    }
  };
  expect(ask("sort=-row").items[0].place).toBe("499-0");
  expect(shares.length).toBeGreaterThan(1);
  const turns = [ask("search=row 250.")];
  while (turns.at(-1).next !== null) turns.push(ask(`search=row 250.&from=${turns.at(-1).next}`));
  expect(turns.length).toBeGreaterThan(1);
  expect(turns.flatMap(({ items }) => items.map(({ place }) => place))).toEqual(["250-0", "250-1", "250-2", "250-3"]);
});

test("reads only the start of the index for the first screen", async () => {
  const reader = await longRun();
  await reader.view();
  const page = reader.use(({ rollouts }) => rollouts.rollouts(new URLSearchParams()));
  const group = reader.use(({ rollouts }) => rollouts.group(new URLSearchParams("group=12")));
  expect([page.items.length, page.total, group.rollouts.length]).toEqual([50, 2000, 4]);
  expect(reader.rowsHeld).toBeLessThan(250);
});

test("finds the whole of a group whose inputs were far apart", async () => {
  const dir = join(scratchDir(), run);
  const env = await loadEnvironment(new SingleTurnEnv({ baseline: () => "Yes." }));
  const inputs = Array.from({ length: 600 }, (_, at) => ({ question: String(at % 599) }));
  await env.generate(inputs, { model: "baseline", runDir: dir });
  await env.close();
  const { rollouts } = await (await startView(dir)).ask("group", { run, group: 0 });
  expect(rollouts.map(({ row }) => row)).toEqual([0, 599]);
});

test.for([
  ["no index", ({ dir }) => rmSync(join(dir, "index.jsonl")), 24, /no index\.jsonl/],
  ["a cut index", ({ dir }) => truncateSync(join(dir, "index.jsonl"), 1000), 24, /does not match/],
  ["an empty index", ({ dir }) => truncateSync(join(dir, "index.jsonl"), 0), 24, /does not match/],
  [
    "Windows line ends",
    ({ edit }) => edit("results.jsonl", (all) => `\ufeff${all.replaceAll("\n", "\r\n")}`),
    24,
    /does not match/,
  ],
  ["other escapes", ({ edit }) => edit("results.jsonl", (all) => all.replaceAll("é", "\\u00e9")), 24, /does not match/],
  [
    "a damaged line",
    ({ edit }) => edit("results.jsonl", (all) => `?${all.slice(1)}`),
    23,
    /damaged: 1 line.*23 results, and not 24/,
  ],
])("still lists and searches a run with %s, and says so", async ([, damage, total, notice]) => {
  const files = await saved();
  damage(files);
  const { ask, places } = await startView(files.dir);
  expect(await places({ run })).toHaveLength(total);
  expect(await places({ run, search: "café 5" })).toEqual(["5-0", "5-1"]);
  expect((await ask("run", { run })).notices.join(" ")).toMatch(notice);
});

test.for([
  ["results.jsonl", null, /results\.jsonl cannot be read/],
  ["metadata.json", null, /has lost its metadata\.json\. Resume/],
  ["metadata.json", "{", /metadata\.json is not a JSON object/],
  ["metadata.json", '{"format_version":99}', /Upgrade rollpool/],
])("names the fault when %s is %s", async ([name, text, message]) => {
  const { dir } = await saved({ rows: 2 });
  if (text === null) rmSync(join(dir, name));
  else writeFileSync(join(dir, name), text);
  const { ask } = await startView(dir);
  expect(await ask("rollouts", { run })).toEqual({ status: 422, message: expect.stringMatching(message) });
});

test("goes on from the journal's last whole entry, and never back over what it has read", async () => {
  const dir = await stopped(8);
  const { metadata } = await loadRun(dir);
  const path = join(dir, "journal.jsonl");
  const journal = readFileSync(path);
  const cut = journal.indexOf('{"group":4,') + 500;
  writeFileSync(path, journal.subarray(0, cut));
  const reader = new RunReader(run, dir);
  expect(await reader.view()).toMatchObject({ status: "stopped", num_planned: 24, metadata: { num_rollouts: 8 } });
  // A reader that began again would now lose the first group.
  writeFileSync(path, "?", { flag: "r+" });
  appendFileSync(path, journal.subarray(cut));
  expect((await reader.view()).metadata).toEqual({ ...metadata, path_to_save: null });
  expect((await new RunReader(run, dir).view()).metadata.num_rollouts).toBe(14);
});

test("counts a group once when a resume runs it again", async () => {
  const dir = await stopped(8);
  const { ask, places } = await startView(dir);
  expect(await places({ run, outcome: "failed" })).toEqual(["5-0", "5-1"]);
  const rest = gate(8);
  const resumed = saveRun(dir, { ...rest, broken: () => false }, { resume: true });
  await expect
    .poll(() => ask("run", { run }))
    .toMatchObject({ status: "running", metadata: { num_rollouts: 16, num_errors: 0, avg_reward: 0.75 } });
  expect(await places({ run, from: 8 })).toEqual(["4-0", "4-1", "5-0", "5-1", "6-0", "6-1", "7-0", "7-1"]);
  expect((await ask("group", { run, group: 5 })).rollouts.map(({ reward }) => reward)).toEqual([1, 1]);
  rest.open();
  await resumed;
  expect(await places({ run })).toHaveLength(24);
});
