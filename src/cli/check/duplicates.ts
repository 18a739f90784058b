import { canonicalJson } from "../../core/json.js";
import { type DatasetRow, promptOf } from "../../records/input.js";
import { PLAUSIBLE } from "./scripts.js";
import type { Subject } from "./subject.js";
import { failed, passed, type Verdict } from "./verdict.js";

export interface Split {
  split: "eval" | "train";
  rows: DatasetRow[];
}

interface Repeat {
  row: DatasetRow;
  message: string;
  /** The rows that have this content. It is absent where an id is what repeats. */
  copies?: DatasetRow[];
}

/** Two seeds may give the same opening by chance. */
const MAX_COPIES_PLAYED = 6;

export async function checkDuplicates(subject: Subject, splits: readonly Split[]): Promise<Verdict> {
  const found = splits.flatMap(findRepeats);
  // A game may give every row the same prompt, and leave it to each row's seed to make another task of it.
  const isSeeded = new Map<string | null, boolean>();
  for (const { row, copies } of found) {
    if (copies && !isSeeded.has(row.source)) isSeeded.set(row.source, await openDifferently(subject, copies));
  }
  const repeats = found.filter(({ row, copies }) => !copies || !isSeeded.get(row.source));
  const [first] = repeats;
  if (first) {
    return failed("duplicates", `${first.message}${repeats.length > 1 ? ` Repeats in all: ${repeats.length}.` : ""}`);
  }
  if (found.length === 0) return passed("duplicates", "No id and no row is repeated.");
  return passed("duplicates", "No id is repeated. Rows are, but their seeds give them different openings.");
}

function findRepeats({ split, rows }: Split): Repeat[] {
  const repeats: Repeat[] = [];
  const ids = new Set<string>();
  const rowsByContent = new Map<string, DatasetRow[]>();
  for (const row of rows) {
    const id = JSON.stringify(row.example_id);
    const where = `In the ${split} split${row.source === null ? "" : ` of "${row.source}"`}`;
    const key = canonicalJson([row.source, row.task, row.example_id]);
    const content = canonicalJson([row.source, row.task, promptOf(row), row.answer, row.info]);
    const copies = rowsByContent.get(content) ?? [];
    const [earlier] = copies;
    if (ids.has(key)) {
      repeats.push({ row, message: `${where}, two rows have the example_id ${id}.` });
    } else if (earlier) {
      const examples = `examples ${JSON.stringify(earlier.example_id)} and ${id}`;
      repeats.push({ row, copies, message: `${where}, ${examples} have the same prompt, answer and info.` });
    }
    ids.add(key);
    copies.push(row);
    rowsByContent.set(content, copies);
  }
  return repeats;
}

async function openDifferently(subject: Subject, copies: readonly DatasetRow[]): Promise<boolean> {
  const prompts = new Set<string>();
  for (const row of copies.slice(0, MAX_COPIES_PLAYED)) {
    // The checks that play rollouts report whatever goes wrong in one.
    const [result] = await subject.run({ row, script: PLAUSIBLE }).catch(() => []);
    if (!result || result.error) return false;
    prompts.add(canonicalJson(result.prompt));
    if (prompts.size > 1) return true;
  }
  return false;
}
