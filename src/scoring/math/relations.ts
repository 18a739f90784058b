import { sameValue } from "./same-value.js";
import {
  argument,
  INFINITY,
  isVariable,
  minus,
  negative,
  node,
  number,
  rewrite,
  symbol,
  type Tree,
  variablesOf,
} from "./tree.js";

/** What a relation says of its variable: "x = 3" gives 3, and "1 < x ≤ 2" the interval (1, 2]. */
interface Solved {
  readonly name: string;
  readonly value: Tree;
}

const isName = (tree: Tree): boolean => isVariable(tree) || (tree.op === "bracket" && tree.args.every(isVariable));
const nameOf = (tree: Tree): string => variablesOf(tree).join();
const mentions = (tree: Tree, subject: Tree): boolean =>
  variablesOf(tree).some((name) => variablesOf(subject).includes(name));

/** Turns > and ≥ round, so that an inequality reads upwards. */
function ascending(relation: Tree): Tree {
  if (!/^[>≥]+$/.test(relation.text)) return relation;
  const signs = [...relation.text].reverse().map((sign) => (sign === ">" ? "<" : "≤"));
  return node("relation", relation.args.toReversed(), signs.join(""));
}

function interval({ args, text }: Tree): Solved | undefined {
  const at = args.length === 3 ? 1 : args.findIndex(isVariable);
  const subject = args[at];
  if (!subject || !isVariable(subject) || args.some((side, index) => index !== at && variablesOf(side).length > 0)) {
    return undefined;
  }
  const ends = (text[at - 1] === "≤" ? "[" : "(") + (text[at] === "≤" ? "]" : ")");
  return {
    name: subject.text,
    value: node("bracket", [args[at - 1] ?? negative(INFINITY), args[at + 1] ?? INFINITY], ends),
  };
}

export function solve(tree: Tree): Solved | undefined {
  if (tree.op === "list") {
    const items = tree.args.map(solve);
    const name = items[0]?.name;
    if (name === undefined || !items.every((item) => item?.name === name)) return undefined;
    const values = items.flatMap((item) => item?.value ?? []);
    if (tree.args.every(({ text }) => text.startsWith("="))) return { name, value: node("list", values) };
    return tree.text === "or" ? { name, value: node("union", values) } : undefined;
  }
  if (tree.op !== "relation") return undefined;
  if (/^[<≤]{1,2}$/.test(ascending(tree).text)) return interval(ascending(tree));
  const subject = argument(tree, 0);
  const value = argument(tree, -1);
  // A worked sum, such as 2 + 3 = 5, stands for its result if it is true.
  if (/^=+$/.test(tree.text) && variablesOf(tree).length === 0) {
    return tree.args.every((step) => sameValue(step, value)) ? { name: "", value } : undefined;
  }
  if (!/^(?:=+|∈)$/.test(tree.text) || !isName(subject) || mentions(value, subject)) return undefined;
  return tree.args.slice(1, -1).every((step) => sameValue(step, value)) ? { name: nameOf(subject), value } : undefined;
}

/** Whether one is a constant multiple of the other: f(x) g(y) = f(y) g(x), and neither is zero. */
function proportional(f: Tree, g: Tree): boolean {
  const withNewVariables = (tree: Tree): Tree =>
    rewrite(tree, (part) => (isVariable(part) ? symbol(`${part.text}'`) : part));
  if (sameValue(f, number(0)) || sameValue(g, number(0))) return false;
  return sameValue(node("*", [f, withNewVariables(g)]), node("*", [withNewVariables(f), g]));
}

/** Compares two relations of two sides each, with everything moved to one side. */
export function sameRelation(first: Tree, second: Tree): boolean {
  const a = ascending(first);
  const b = ascending(second);
  if (a.text !== b.text || !/^[=≠<≤]$/.test(a.text)) return false;
  const f = minus(argument(a, 0), argument(a, 1));
  const g = minus(argument(b, 0), argument(b, 1));
  // A relation that no variable affects is left out, or any two true statements, or two false ones, would match.
  const isFixed = (tree: Tree): boolean => variablesOf(tree).length === 0 || sameValue(tree, number(0));
  if (isFixed(f) || isFixed(g)) return false;
  return sameValue(f, g) || (/[=≠]/.test(a.text) && proportional(f, g));
}
