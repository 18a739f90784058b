import { createReadStream } from "node:fs";
import { join } from "node:path";
import { BATCHES, RESULTS, writeAtomically } from "../files.js";
import { NOTHING_SAVED, type Saved } from "./commit.js";
import { savedBatches } from "./read.js";

export interface Rewound {
  /** What was saved before the first batch that was set aside. */
  kept: Saved;
  count: number;
  /** The file that has their rollouts. */
  path: string;
}

/** Copies the batches from number `first` on into files of their own. Resolves to undefined if there is no such batch. */
export async function setAsideFrom(dir: string, saved: Saved, first: number): Promise<Rewound | undefined> {
  let kept = NOTHING_SAVED;
  let count = 0;
  for await (const [{ index }, after] of savedBatches(dir, saved)) {
    if (index < first) kept = after;
    else count++;
  }
  if (count === 0) return undefined;
  const now = Date.now();
  const copy = async (name: string, start: number, end: number): Promise<string> => {
    const path = join(dir, name.replace(".", `.undone-${now}.`));
    await writeAtomically(path, async (file) => {
      for await (const chunk of createReadStream(join(dir, name), { start, end: end - 1 })) file.write(chunk);
    });
    return path;
  };
  await copy(BATCHES, kept.batches_bytes, saved.batches_bytes);
  return { kept, count, path: await copy(RESULTS, kept.results_bytes, saved.results_bytes) };
}
