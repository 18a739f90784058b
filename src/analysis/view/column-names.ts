import { entryOf } from "../../core/maps.js";
import type { FileRolloutSource } from "./file-source.js";

/** This many rows are looked at, spread evenly over the run. */
const SAMPLE_SIZE = 100;
const FEW_VALUES = 20;
const MAX_VALUE_LENGTH = 100;

/** The columns that a run can usefully be broken down by: `task`, and the keys of `info` that sort rows into kinds. */
export function columnNamesOf(rolloutSource: FileRolloutSource): string[] {
  const { columns } = rolloutSource;
  const firsts = columns.where((at) => columns.index.at(at) === 0);
  const stride = Math.ceil(firsts.length / SAMPLE_SIZE);
  // Neighbours are taken in pairs, so that kinds which take turns cannot all fall between the strides.
  const sample = firsts.filter((_, at) => Math.floor(at / 2) % stride === 0);
  const values = new Map<string, string[]>();
  let hasTasks = false;
  for (const position of sample) {
    const { task, info } = rolloutSource.read(position);
    hasTasks ||= task !== null;
    for (const [key, value] of Object.entries(info)) {
      if (typeof value === "object" || String(value).length > MAX_VALUE_LENGTH) continue;
      entryOf(values, key, () => []).push(String(value));
    }
  }
  // An id or a question differs in every row, and a constant in none.
  const most = Math.max(FEW_VALUES, 0.8 * sample.length);
  const keys = [...values].flatMap(([key, seen]) => {
    const kinds = new Set(seen).size + Number(seen.length < sample.length);
    return kinds > 1 && kinds <= most ? key : [];
  });
  return [...new Set([...(hasTasks ? ["task"] : []), ...keys])];
}
