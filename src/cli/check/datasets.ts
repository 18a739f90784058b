import { messageOf, textProperty } from "../../core/errors.js";
import { canonicalJson } from "../../core/json.js";
import { type DatasetRow, promptOf } from "../../records/input.js";
import { firstDifference } from "./probe.js";
import type { Subject } from "./subject.js";
import { failed, passed, skipped, type Verdict } from "./verdict.js";

interface Split {
  split: "eval" | "train";
  rows: DatasetRow[];
}

/** `first` builds each dataset once, and `second` twice. */
export async function checkDatasets(
  first: Subject,
  second: Subject,
  maxRows: number,
): Promise<{ verdicts: Verdict[]; rows: DatasetRow[] }> {
  const splits: Split[] = [];
  for (const split of ["train", "eval"] as const) {
    try {
      const rows = await first.env.getDataset({ split });
      // Without a dataset of its own, "eval" is "train" again.
      if (firstDifference(rows, splits[0]?.rows ?? []) !== undefined) splits.push({ split, rows });
    } catch (error) {
      // The probe has another code for a dataset with no rows, so this one means that there is no such split.
      if (textProperty(error, "code") !== "DATASET_EMPTY")
        return { verdicts: [failed("rows", messageOf(error))], rows: [] };
    }
  }
  const rows = splits.at(-1)?.rows;
  if (!rows) return { verdicts: [skipped("rows", "The environment has no dataset.")], rows: [] };
  const total = splits.reduce((sum, one) => sum + one.rows.length, 0);
  const bound = total >= maxRows ? ` At most ${maxRows} of each dataset were read; -n reads more.` : "";
  const valid = passed("rows", `Every row is valid (${total} read).${bound}`);
  return { verdicts: [valid, checkDuplicates(splits), await checkRebuild(second, splits)], rows };
}

function checkDuplicates(splits: readonly Split[]): Verdict {
  const repeats: string[] = [];
  for (const { split, rows } of splits) {
    const [ids, contents] = [new Set<string>(), new Map<string, string>()];
    for (const row of rows) {
      const id = JSON.stringify(row.example_id);
      const where = `In the ${split} split${row.source === null ? "" : ` of "${row.source}"`}`;
      const key = canonicalJson([row.source, row.task, row.example_id]);
      const content = canonicalJson([row.source, row.task, promptOf(row), row.answer, row.info]);
      const earlier = contents.get(content);
      if (ids.has(key)) repeats.push(`${where}, two rows have the example_id ${id}.`);
      else if (earlier) repeats.push(`${where}, examples ${earlier} and ${id} have the same prompt, answer and info.`);
      ids.add(key);
      contents.set(content, earlier ?? id);
    }
  }
  const [first] = repeats;
  if (first === undefined) return passed("duplicates", "No id and no row is repeated.");
  return failed("duplicates", `${first}${repeats.length > 1 ? ` Repeats in all: ${repeats.length}.` : ""}`);
}

async function checkRebuild(second: Subject, splits: readonly Split[]): Promise<Verdict> {
  try {
    for (const { split, rows } of splits) {
      const at = firstDifference(rows, await second.env.getDataset({ split }));
      if (at !== undefined) return failed("rebuild", `Two workers differ at row ${at} of the ${split} split.`);
    }
  } catch (error) {
    return failed("rebuild", messageOf(error));
  }
  return passed("rebuild", "A second build and a second worker give the same rows.");
}
