import { compareRuns } from "rollpool";
import { expect, test } from "vitest";
import { gateOf } from "../../dist/src/analysis/compare/gate.js";
import { tested } from "../../dist/src/analysis/compare/significance.js";
import { renderComparison } from "../../dist/src/analysis/report/comparison.js";
import { shuffledIndices } from "../../dist/src/records/identity.js";
import { interval95 } from "../../dist/src/store/statistics/interval.js";
import { standardError } from "../../dist/src/store/statistics/numbers.js";
import { startBenchmarks } from "./benchmarks.js";
import { rowsOf, savePair } from "./support.js";

async function compared(a: Record<string, string>, b: Record<string, string>, options = {}) {
  const run = await startBenchmarks();
  return compareRuns(await run("m", a), await run("m", b), options);
}

test.for([3, 5, 20])("a source of %i that falls from 1 to 0 fails the gate while a larger one rises", async (size) => {
  const comparison = await compared(
    { small: "1".repeat(size), large: "0".repeat(size) + "10".repeat(20) },
    { small: "0".repeat(size), large: "1".repeat(size) + "11".repeat(20) },
  );
  expect(comparison.difference).toBeGreaterThan(0);
  expect(comparison.gate).toMatchObject({ status: "regressed", regressed_sources: ["small"] });
  expect(renderComparison(comparison)).toContain("B is clearly worse in small.");
});

test("a source too small to tell passes, with a note", async () => {
  const same = "10".repeat(20);
  const { gate, notes } = await compared({ tiny: "11", same }, { tiny: "00", same });
  expect(gate).toEqual({ status: "passed", regressed_sources: [], unchecked_sources: [], reasons: [] });
  expect(notes).toContainEqual(expect.stringContaining("Every example got worse in tiny (2 pairs)"));
});

test("a fall that is clear alone is not clear among twenty sources", async () => {
  const others = Object.fromEntries(Array.from({ length: 19 }, (_, at) => [`s${at}`, "1010"]));
  const [before, after] = ["1".repeat(20), `00000${"1".repeat(15)}`];
  const { sources, gate } = await compared({ ...others, one: before }, { ...others, s0: "1111", one: after });
  expect(sources.one?.interval?.high).toBeLessThan(0);
  expect(sources.one).toMatchObject({ clear: false });
  expect(gate.status).toBe("passed");
});

test.for([
  ["all errors", { lost: "xxxx" }],
  ["all errors but one", { lost: "xxx1" }],
  ["missing", {}],
])("a source that is %s in B is neither passed nor called a regression", async ([, lost]) => {
  const { gate } = await compared({ kept: "1010", lost: "1111" }, { kept: "1010", ...(lost as object) });
  expect(gate).toMatchObject({ status: "unchecked", unchecked_sources: ["lost"], regressed_sources: [] });
});

test("a source that is new, renamed or failed only in A passes", async () => {
  expect((await compared({ a: "10", b: "xx" }, { a: "10", b: "00", c: "00" })).gate.status).toBe("passed");
  const named = (source: string) => rowsOf([1, 0, 1]).map((row) => ({ ...row, source }));
  expect((await compareRuns(...(await savePair(named("old"), named("new"))))).gate.status).toBe("passed");
});

test("citations are not sources to list or to miss", async () => {
  const rows = rowsOf(Array(60).fill(1)).map((row, at) => ({ ...row, source: `citation ${at}` }));
  const comparison = await compareRuns(...(await savePair(rows, rows.slice(0, 30))));
  expect(comparison.gate.status).toBe("passed");
  expect(renderComparison(comparison)).not.toContain("citation");
});

test("a comparison breaks down by a column, and lists as many moved examples as are asked for", async () => {
  const runs = [{ s: "11".repeat(209) }, { s: "10".repeat(209) }] as const;
  const comparison = await compared(...runs, { by: "task", moved: "all" });
  expect(comparison.breakdown?.values).toMatchObject([
    { value: "t0", difference: 0, clear: false },
    { value: "t1", difference: -1, clear: true, num_pairs: 209 },
  ]);
  expect(new Set(comparison.moved.map(({ b }) => b.row)).size).toBe(209);
  const text = renderComparison(comparison, true);
  expect(text).toMatch(/^t1 .* clearly worse$/m);
  expect(text.match(/^s, row/gm)).toHaveLength(209);
});

test("the library refuses what is no path, and an unknown option", async () => {
  await expect(compareRuns("a", {} as string)).rejects.toMatchObject({ code: "INVALID_OPTIONS" });
  await expect(compareRuns("a", "b", { moved: -1 })).rejects.toThrow("moved");
  await expect(compareRuns("a", "b", { column: "task" } as object)).rejects.toThrow('Unknown "column"');
});

function differenceOf(changes: number[]) {
  const difference = changes.reduce((sum, change) => sum + change, 0) / changes.length;
  const stderr = standardError(Float64Array.from(changes).sort(), difference);
  const interval = interval95(difference, stderr, changes.length);
  return { difference, stderr, interval, num_pairs: changes.length, mean_a: 0.5, mean_b: 0.5 + difference };
}

test.for([
  [4, 50],
  [20, 3],
  [20, 10],
  [57, 5],
])(
  "with %i unchanged sources of %i coin flips, the gate fails under 6 percent of the time",
  ([count = 0, size = 0]) => {
    const TRIALS = 1000;
    let alarms = 0;
    for (let trial = 0; trial < TRIALS; trial++) {
      const flips = shuffledIndices(4096, 2 * count * size, trial).map((draw) => draw % 2);
      const changes = Array.from({ length: count * size }, (_, at) => flips[2 * at] - flips[2 * at + 1]);
      const sources = Array.from({ length: count }, (_, at) => differenceOf(changes.slice(at * size, (at + 1) * size)));
      const figures = { ...differenceOf(changes), sources: { ...tested(sources) } };
      if (gateOf(figures, []).status !== "passed") alarms++;
    }
    expect(alarms / TRIALS).toBeLessThan(0.06);
  },
);
