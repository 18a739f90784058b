import { exactValue } from "./exact.js";
import { parse } from "./parse.js";
import { sameRelation, solve } from "./relations.js";
import { sameValue } from "./same-value.js";
import { tidy } from "./tidy.js";
import { argument, keyOf, negative, node, partsOf, rewrite, type Tree } from "./tree.js";

const ORDERED = new Set(["bracket", "matrix", "row", "ratio", "apply", "relation"]);
const isCollection = ({ op }: Tree): boolean => op === "set" || op === "list";
const hasPlusMinus = (tree: Tree): boolean => partsOf(tree).some(({ op }) => op === "±");

/** 1 ± 2 stands for two answers. With several signs it is unclear whether they are linked, so such an item stays. */
function withBothSigns(item: Tree): Tree[] {
  if (partsOf(item).filter(({ op }) => op === "±").length !== 1) return [item];
  const withPlus = rewrite(item, (part) => (part.op === "±" ? argument(part, 0) : part));
  const withMinus = rewrite(item, (part) => (part.op === "±" ? negative(argument(part, 0)) : part));
  return [withPlus, withMinus];
}

function expandPlusMinus(tree: Tree): Tree {
  if (!hasPlusMinus(tree)) return tree;
  const items = isCollection(tree) ? tree.args.flatMap(withBothSigns) : withBothSigns(tree);
  if (items.length <= 1) return tree;
  return node(tree.op === "set" ? "set" : "list", items);
}

function sameMembers(a: Tree, b: Tree): boolean {
  // A list counts its repeats, as in a double root. A set does not.
  if (a.op === "list" || b.op === "list") {
    const unmatched = [...b.args];
    const takeMatch = (item: Tree): boolean => {
      const at = unmatched.findIndex((other) => same(item, other));
      if (at === -1) return false;
      unmatched.splice(at, 1);
      return true;
    };
    return a.args.length === b.args.length && a.args.every(takeMatch);
  }
  const within = (some: Tree, all: Tree): boolean =>
    some.args.every((item) => all.args.some((other) => same(item, other)));
  return within(a, b) && within(b, a);
}

/** A unit may be left off. The bare number then has one reading, never whichever of two would match. */
function sameQuantity(quantity: Tree, other: Tree): boolean {
  const amount = argument(quantity, 0);
  if (other.op === "unit") return quantity.text === other.text && same(amount, argument(other, 0));
  const parts = partsOf(other);
  if (parts.some(({ op }) => op === "unit")) return sameValue(quantity, other);
  const isRadians = quantity.text === "°" && parts.some(({ text }) => text === "pi");
  const isShare = quantity.text === "%" && exactValue(other, new Map())?.abs().lte(1);
  return isRadians || isShare ? sameValue(quantity, other) : same(amount, other);
}

const foldCase = (text: string): string => (text.length > 1 ? text.toLowerCase() : text);

function same(a: Tree, b: Tree): boolean {
  if (keyOf(a) === keyOf(b)) return true;
  const solvedA = solve(a);
  const solvedB = solve(b);
  if (solvedA && solvedB && solvedA.name === solvedB.name) return same(solvedA.value, solvedB.value);
  const inOrder = (): boolean =>
    a.text === b.text && a.args.length === b.args.length && a.args.every((item, at) => same(item, argument(b, at)));
  if (a.op === "relation" && b.op === "relation") return inOrder() || sameRelation(a, b);
  const hasRelation = (tree: Tree): boolean => partsOf(tree).some(({ op }) => op === "relation");
  // Items keep their names unless all have one name: "x = 1, y = 2" is not "2, 1".
  if (hasRelation(a) !== hasRelation(b)) {
    const solved = solvedA ?? solvedB;
    return solved !== undefined && same(solved.value, solvedA ? b : a);
  }
  if (isCollection(a) && isCollection(b)) {
    // Between relations, "or" means something else than "and" or a comma.
    const joinedAlike = !hasRelation(a) || (a.text === "or") === (b.text === "or");
    return joinedAlike && sameMembers(a, b);
  }
  if (a.op === "union" && b.op === "union") return sameMembers(a, b);
  if (ORDERED.has(a.op) && a.op === b.op) return inOrder();
  if (a.op === "unit") return sameQuantity(a, b);
  if (b.op === "unit") return sameQuantity(b, a);
  if (a.op === "word" && b.op === "word") return foldCase(a.text) === foldCase(b.text);
  return sameValue(a, b);
}

/** The text without its \text wrappers and the spaces that do not separate words. */
function asText(tidied: string): string {
  const text = tidied.replace(/\\text\{([^{}]*)\}/g, " $1 ").trim();
  const compact = text.replace(/ +/g, " ").replace(/(?<![a-zA-Z\d]) | (?![a-zA-Z\d])/g, "");
  return /^[\p{L} ,.'-]+$/u.test(compact) && /\p{L}{3}/u.test(compact) ? compact.toLowerCase() : compact;
}

/** Has no time limit. Throws `Undecided` for an answer that it cannot read, and `NoValue` for one with no value. */
export function sameAnswer(given: string, expected: string): boolean {
  const a = tidy(given);
  const b = tidy(expected);
  if (a === "" || b === "") return false;
  return asText(a) === asText(b) || same(expandPlusMinus(parse(a)), expandPlusMinus(parse(b)));
}
