import { entryOf } from "../../core/maps.js";
import { byValue, Column, type Value } from "../breakdown/column.js";
import { groupValues } from "../breakdown/group-values.js";
import type { ComparisonBreakdown } from "./comparison.js";
import type { Examples, Numbering } from "./examples.js";
import { differenceOf, eachPair, type Pairs } from "./pairs.js";
import { tested } from "./significance.js";

interface Side {
  dir: string;
  examples: Examples;
}

/** The change in reward for each value of a column. A pair has B's value, or A's if B was kept without its results. */
export async function compareByColumn(
  by: string,
  numbering: Numbering,
  pairs: readonly Pairs[],
  a: Side,
  b: Side,
): Promise<ComparisonBreakdown> {
  const column = new Column(by);
  const ofB = await valuesOf(b, column, numbering);
  const ofA = ofB.size > 0 ? undefined : await valuesOf(a, column, numbering);
  column.requireFound();
  const parts = new Map<Value, Pairs>();
  eachPair(pairs, (inA, inB) => {
    for (const value of ofB.get(inB) ?? ofA?.get(inA) ?? [null]) {
      const part = entryOf(parts, value, (): Pairs => ({ source: null, a: [], b: [] }));
      part.a.push(inA);
      part.b.push(inB);
    }
  });
  const values = Array.from(parts, ([value, part]) => {
    return { value, ...differenceOf([part], a.examples.rewards, b.examples.rewards) };
  });
  return { by, values: tested(values.sort((x, y) => byValue(x.value, y.value))) };
}

/** An example has several values if rows with its content are in several tasks. */
async function valuesOf({ dir, examples }: Side, column: Column, numbering: Numbering): Promise<Map<number, Value[]>> {
  const values = new Map<number, Value[]>();
  for await (const { source, input_hash, value } of groupValues(dir, examples.run, column)) {
    const known = entryOf(values, numbering.numberOf(source, input_hash), () => []);
    if (!known.includes(value)) known.push(value);
  }
  return values;
}
