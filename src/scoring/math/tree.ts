/**
 * An answer as it was written. A leaf is a `number` (decimal digits), a `symbol` or a `word`, with its `text`.
 * A `unit` has its name there, and a `bracket` its two ends, such as "(]".
 */
export interface Tree {
  readonly op: string;
  readonly args: readonly Tree[];
  readonly text: string;
}

/** The text is not maths that can be read, or its value cannot be worked out within the limits. */
export class Undecided extends Error {}

/** The expression can be read but has no value, as with a division by zero. */
export class NoValue extends Error {}

export const node = (op: string, args: readonly Tree[], text = ""): Tree => ({ op, args, text });
export const number = (digits: string | number): Tree => node("number", [], String(digits));
export const symbol = (name: string): Tree => node("symbol", [], name);
export const negative = (tree: Tree): Tree => node("*", [number(-1), tree]);
export const minus = (left: Tree, right: Tree): Tree => node("+", [left, negative(right)]);
export const over = (top: Tree, bottom: Tree): Tree => node("/", [top, bottom]);
export const INFINITY = node("infinity", []);

export const keyOf = (tree: Tree): string => JSON.stringify(tree);
export const partsOf = (tree: Tree): Tree[] => [tree, ...tree.args.flatMap(partsOf)];

export function argument(tree: Tree, index: number): Tree {
  const found = tree.args.at(index);
  if (!found) throw new Undecided();
  return found;
}

/** Replaces parts from the leaves up. */
export function rewrite(tree: Tree, change: (part: Tree) => Tree): Tree {
  return change({ ...tree, args: tree.args.map((part) => rewrite(part, change)) });
}

const CONSTANTS = new Set(["pi", "e", "i"]);
export const isVariable = ({ op, text }: Tree): boolean => op === "symbol" && !CONSTANTS.has(text);

export function variablesOf(...trees: Tree[]): string[] {
  const names = trees.flatMap(partsOf).filter(isVariable);
  return [...new Set(names.map(({ text }) => text))];
}
