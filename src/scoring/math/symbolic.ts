import { keyOf, type Tree } from "./tree.js";

/** Thrown by `cancels` until `loadAlgebra` is done. mathjs takes seconds to load, and few answers need it. */
export const NEEDS_ALGEBRA = new Error("mathjs is not loaded.");
let simplify: typeof import("mathjs").simplify | undefined;

export async function loadAlgebra(): Promise<void> {
  if (simplify) return;
  ({ simplify } = await import("mathjs"));
  // mathjs builds a function at its first call, which a time limit must not cut short.
  simplify("(a + (-1) * (b + a)) * 2");
}

/**
 * Whether the expression cancels to zero as a polynomial in its other parts, which are never worked out.
 * Those parts are hidden behind names, since `simplify` would round them to doubles.
 */
export function cancels(difference: Tree): boolean {
  const names = new Map<string, string>();
  const write = (tree: Tree): string => {
    if (tree.op === "+" || tree.op === "*") return `(${tree.args.map(write).join(tree.op)})`;
    if (tree.op === "number" && tree.text === "-1") return "(-1)";
    const key = keyOf(tree);
    if (!names.has(key)) names.set(key, `part${names.size}x`);
    return names.get(key) ?? "";
  };
  const expression = write(difference);
  // A part that is written once has nothing to cancel against.
  if ([...names.values()].some((name) => expression.split(name).length === 2)) return false;
  if (!simplify) throw NEEDS_ALGEBRA;
  return simplify(expression).toString() === "0";
}
