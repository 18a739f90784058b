// Compares each entry of a matrix with its baseline, as `run --baseline` does when it ends.
import { compareRuns } from "../../analysis/compare/compare.js";
import type { Comparison, Gate } from "../../analysis/compare/comparison.js";
import { renderComparison } from "../../analysis/report/comparison.js";
import { oneLine, table } from "../../analysis/report/text.js";
import { entryDirs, readMatrix } from "../../store/matrix.js";
import { readRunHeader } from "../../store/resume.js";
import { baselinesIn } from "../evaluate/baseline.js";
import { log, print, printJson } from "../terminal.js";
import type { CompareFlags } from "./flags.js";
import { logGate, STATUS_OF_GATE } from "./gate.js";

/** One entry, as --json prints it. */
interface ComparedEntry {
  name: string;
  /** A `skipped` entry is in only one of the two matrices. */
  status: Gate["status"] | "skipped";
  reasons: string[];
  comparison: Comparison | null;
}

/** Without a flag that needs pairs, matrices are ranked together, since they may be shards or other benchmarks. */
export function isForEntries(a: string, b: string, { failOnRegression, moved }: CompareFlags): boolean {
  if (!failOnRegression && moved === undefined) return false;
  return readMatrix(b) !== undefined && (readMatrix(a) ?? readRunHeader(a)) !== undefined;
}

/** `a` is a matrix or a run, and `b` is a matrix. Returns the exit status. */
export async function compareEntries(a: string, b: string, flags: CompareFlags): Promise<number> {
  const dirs = entriesIn(b);
  const baselines = baselinesIn(a, [...dirs.keys()]);
  const entries: ComparedEntry[] = [];
  for (const [name, dir] of dirs) {
    const baseline = baselines.get(name);
    entries.push(baseline === undefined ? onlyIn(b, name) : await compareEntry(name, baseline, dir, flags));
  }
  for (const name of entriesIn(a).keys()) {
    if (!dirs.has(name)) entries.push(onlyIn(a, name));
  }
  if (flags.json) printJson({ entries });
  else print(renderEntries(entries, flags));

  let exitStatus = 0;
  for (const { name, status, reasons, comparison } of entries) {
    const lead = `${oneLine(name)}: `;
    if (status === "skipped") {
      log(`note: ${lead}${reasons.join(" ")}`);
    } else if (flags.failOnRegression || !comparison?.num_pairs) {
      logGate({ status, reasons }, lead);
      exitStatus = Math.max(exitStatus, STATUS_OF_GATE[status]);
    }
  }
  return exitStatus;
}

function entriesIn(dir: string): Map<string, string> {
  const matrix = readMatrix(dir);
  return matrix ? entryDirs(dir, matrix) : new Map();
}

function onlyIn(dir: string, name: string): ComparedEntry {
  return { name, status: "skipped", reasons: [`Only ${dir} has it, so it is not compared.`], comparison: null };
}

async function compareEntry(name: string, a: string, b: string, { by, moved }: CompareFlags): Promise<ComparedEntry> {
  const unsaved = [a, b].find((dir) => !readRunHeader(dir));
  if (unsaved !== undefined) {
    const reason = `Its run in ${unsaved} saved nothing. Resume that matrix.`;
    return { name, status: "unchecked", reasons: [reason], comparison: null };
  }
  const comparison = await compareRuns(a, b, { by, moved });
  const { status, reasons } = comparison.gate;
  if (comparison.b.finished || status === "regressed") return { name, status, reasons, comparison };
  // An entry that stopped has only its first rows, which say nothing of the rest.
  const reason = `Its run in ${b} is not finished. Resume that matrix.`;
  return { name, status: "unchecked", reasons: [reason], comparison };
}

function renderEntries(entries: readonly ComparedEntry[], { failOnRegression, moved }: CompareFlags): string {
  const blocks = entries.flatMap(({ name, comparison }) => {
    if (!comparison) return [];
    // Unless they were asked for, the examples that moved would fill the screen.
    const shown = moved === undefined ? { ...comparison, moved: [] } : comparison;
    return `${oneLine(name)}\n${renderComparison(shown, moved !== undefined)}`;
  });
  if (failOnRegression) blocks.push(table(entries.map(({ name, status }) => [oneLine(name), status])).join("\n"));
  return blocks.join("\n\n");
}
