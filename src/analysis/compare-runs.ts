// The library's way into a comparison. It checks what it is given, and loads the rest only when it is called.

import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { preview, validateOptions } from "../core/validation.js";
import type { CompareOptions, Comparison } from "./compare/comparison.js";

const MOVED = 'must be a whole number of 0 or more, or "all"';

const optionsSchema = z.strictObject({
  by: z.string("must be the name of a column").optional(),
  moved: z.union([z.literal("all"), z.int().min(0, MOVED)], MOVED).optional(),
});

/** Compares two run directories as B minus A, as `rollpool compare` does. Either run may be unfinished. */
export async function compareRuns(a: string, b: string, options?: CompareOptions): Promise<Comparison> {
  for (const path of [a, b]) {
    if (typeof path === "string") continue;
    const message = `compareRuns needs the paths of two run directories, as strings (got ${preview(path)}). Give each run a runDir.`;
    throw new RollpoolError("INVALID_OPTIONS", message);
  }
  const checked = validateOptions(optionsSchema, options ?? {}, "The options of compareRuns");
  return (await import("./compare/compare.js")).compareRuns(a, b, checked);
}
