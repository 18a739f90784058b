import { createHash } from "node:crypto";
import { keyOf, type Tree } from "./tree.js";

/**
 * Whether the expression cancels to zero as a polynomial in its other parts, which are never worked out.
 * Each such part is replaced by a 256-bit hash. A polynomial that is not zero everywhere is all but certain not to be
 * zero there, and the hashes depend on the whole expression, so no reply can be fitted to them.
 */
export function cancels(difference: Tree): boolean {
  const seed = createHash("sha256").update(keyOf(difference));
  const timesWritten = new Map<string, number>();

  function evaluate(tree: Tree): bigint {
    if (tree.op === "+") return tree.args.reduce((sum, term) => sum + evaluate(term), 0n);
    if (tree.op === "*") return tree.args.reduce((product, factor) => product * evaluate(factor), 1n);
    if (tree.op === "number" && tree.text === "-1") return -1n;
    const key = keyOf(tree);
    timesWritten.set(key, (timesWritten.get(key) ?? 0) + 1);
    return BigInt(`0x${seed.copy().update(key).digest("hex")}`);
  }

  const isZero = evaluate(difference) === 0n;
  // A part that is written once can vanish only by being multiplied by zero, which would hide one that has no value.
  return isZero && [...timesWritten.values()].every((count) => count > 1);
}
