import type { Data } from "./data.js";
import type { Contestant } from "./job.js";
import { type Measurement, measure, type Workload } from "./measure.js";

export type Column =
  | keyof Measurement
  | "stepsPerS"
  | "batchesPerS"
  | "refusedPercent"
  | "failedRollouts"
  | "callsOverNeeded"
  | "commandMs"
  | "trialsPerMinute";
export interface Spread {
  median: number;
  min: number;
  max: number;
}

export interface Table {
  title: string;
  columns: Column[];
  rows: { name: string; runs: number; values: Partial<Record<Column, Spread>> }[];
}

export interface Target {
  measure: string;
  value: number;
  unit: "×" | "%" | " MiB" | "";
  bound: { atLeast: number } | { atMost: number };
}

export interface Entry {
  contestant: Contestant;
  workload: Workload;
  /** For a contestant that runs more than one workload in a table. */
  name?: string;
  /** A cap for those that take minutes. */
  maxRuns?: number;
}

export function spreadOf(values: readonly number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] ?? Number.NaN;
  const middle = (sorted.length - 1) / 2;
  return { median: (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2, min: at(0), max: at(sorted.length - 1) };
}

export interface Settings {
  repeats: number;
  /** Only shows that everything still runs. */
  tiny: boolean;
  python: boolean;
}

/** What a scenario works with, and what it has found. */
export class Bench {
  readonly tables: Table[] = [];
  readonly targets: Target[] = [];
  readonly contestants = new Map<string, { version: string; settings: string }>();
  readonly data: Data;
  /** What the results say was run. A scenario that makes its own rows says so here. */
  dataName: string;
  readonly scratch: string;
  readonly settings: Settings;

  constructor(data: Data, scratch: string, settings: Settings) {
    this.data = data;
    this.dataName = data.name;
    this.scratch = scratch;
    this.settings = settings;
  }

  size(full: number, tiny: number): number {
    return this.settings.tiny ? tiny : full;
  }

  /** Runs the entries in turn, round after round, so that a drift of the machine falls on all. Returns their medians. */
  async compare(
    title: string,
    columns: Column[],
    entries: readonly Entry[],
  ): Promise<(name: string, column: Column) => number> {
    const runs = entries.map((entry) => ({
      ...entry,
      name: entry.name ?? entry.contestant.name,
      measured: [] as Measurement[],
    }));
    for (const { contestant } of runs) {
      const { name, settings } = contestant;
      if (!this.contestants.has(name)) this.contestants.set(name, { version: await contestant.prepare(), settings });
    }
    for (let round = 0; round < this.settings.repeats; round++) {
      for (const { contestant, workload, name, maxRuns = Number.POSITIVE_INFINITY, measured } of runs) {
        if (round >= maxRuns) continue;
        const measurement = await measure(contestant, workload, this.data, this.scratch);
        measured.push(measurement);
        console.error(`${title} | ${name} | ${measurement.wallS.toFixed(1)} s`);
      }
    }
    const rows = runs.map(({ name, measured }) => {
      const values: Table["rows"][number]["values"] = {};
      for (const column of columns) {
        const found = measured.flatMap((one): number | [] => Reflect.get(one, column) ?? []).filter(Number.isFinite);
        if (found.length > 0) values[column] = spreadOf(found);
      }
      return { name, runs: measured.length, values };
    });
    this.tables.push({ title, columns, rows });
    return (name, column) => rows.find((row) => row.name === name)?.values[column]?.median ?? Number.NaN;
  }

  /** One whose peer did not run has no value, and is left out. */
  target(measure: string, value: number, unit: Target["unit"], bound: Target["bound"]): void {
    if (Number.isFinite(value)) this.targets.push({ measure, value, unit, bound });
  }
}

export type Scenario = (bench: Bench) => Promise<void>;
