import { messageOf, textProperty } from "../../core/errors.js";
import type { DatasetRow } from "../../records/input.js";
import { checkDuplicates, type Split } from "./duplicates.js";
import { firstDifference } from "./probe.js";
import type { Subject } from "./subject.js";
import { failed, passed, skipped, type Verdict } from "./verdict.js";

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
  return { verdicts: [valid, await checkDuplicates(first, splits), await checkRebuild(second, splits)], rows };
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
