import { createHash } from "node:crypto";
import { Fraction } from "fraction.js";
import { exactValue, type Point } from "./exact.js";
import { PreciseEvaluator } from "./precise.js";
import { cancels } from "./symbolic.js";
import {
  keyOf,
  minus,
  NoValue,
  negative,
  node,
  number,
  over,
  partsOf,
  rewrite,
  symbol,
  type Tree,
  Undecided,
  variablesOf,
} from "./tree.js";

const MAX_DIGITS = 900;
const MIN_POINTS = 2;
/** How many of an expression's own numbers get test points near them. */
const MAX_EXTRA_CENTRES = 12;
/** Whether a function has a corner or a jump, so that two expressions can agree on one stretch and differ on the next. */
const hasCorner = ({ op, args }: Tree): boolean =>
  /^(?:abs|floor|ln|arc)/.test(op) || (op === "^" && args[1]?.op !== "number");
const ARITHMETIC = /^(?:number|symbol|[+*/^!]|abs|floor|binom|ln|exp|(?:arc)?(?:sin|cos|tan)|sec|csc|cot)$/;

/** Inside an expression, degrees and percent are factors, and a short word is a product of letters. */
function asArithmetic(tree: Tree): Tree {
  if (/^(?:sin|cos|tan)h$/.test(tree.op)) {
    // A hyperbolic function is written with exponentials, so that the size of e^x counts towards the precision.
    const up = node("exp", tree.args);
    const down = node("exp", tree.args.map(negative));
    const odd = minus(up, down);
    const even = node("+", [up, down]);
    return over(tree.op === "cosh" ? even : odd, tree.op === "tanh" ? even : number(2));
  }
  if (tree.op === "unit" && tree.text === "°") return node("*", [...tree.args, over(symbol("pi"), number(180))]);
  if (tree.op === "unit" && tree.text === "%") return node("*", [...tree.args, number("0.01")]);
  return tree.op === "word" && /^[a-zA-Z]{1,3}$/.test(tree.text) ? node("*", [...tree.text].map(symbol)) : tree;
}

/** Draws test points from a hash of the expression, so that a verdict repeats and no reply can be fitted to them. */
function pointsFor(difference: Tree): Point[] {
  const names = variablesOf(difference);
  if (names.length === 0) return [new Map()];
  const parts = partsOf(difference);
  const seed = keyOf(difference);
  const ownNumbers = parts.some(hasCorner) ? parts.filter(({ op }) => op === "number").map(({ text }) => text) : [];
  const centres = [
    "0",
    "1",
    "2",
    ...[...new Set(ownNumbers)].filter((text) => !/^-?[012]$/.test(text)).slice(0, MAX_EXTRA_CENTRES),
  ];
  // The patterns of signs are: 0 all positive, 1 all negative, and 2 and 3 the two ways to alternate.
  return centres.flatMap((centre) =>
    (names.length > 1 ? [0, 1, 2, 3] : [0, 1]).map((signs) => {
      const draw = (name: string, index: number): [string, Fraction] => {
        const bytes = createHash("sha256").update(`${seed} ${centre} ${signs} ${name}`).digest();
        const value = new Fraction(1 + (bytes.readUInt32BE() % 9972), 9973).add(new Fraction(centre).abs());
        const flip = signs < 2 ? signs : signs + index;
        return [name, flip % 2 === 1 && name !== "base of log" ? value.neg() : value];
      };
      return new Map(names.map(draw));
    }),
  );
}

/** The precision grows with the digits written and the sizes met, so no decimal passes for an irrational number. */
function vanishesAt(difference: Tree, point: Point): boolean {
  const exact = exactValue(difference, point);
  if (exact) return exact.n === 0n;
  const written = partsOf(difference).reduce((sum, { op, text }) => sum + (op === "number" ? text.length : 0), 0);
  // More digits can bring a smaller step to light, which in turn asks for more.
  let span = 10;
  for (;;) {
    const digits = 40 + 2 * written + 3 * span;
    if (digits > MAX_DIGITS) throw new Undecided();
    const precise = new PreciseEvaluator(point, digits);
    const size = precise.sizeOf(difference);
    if (precise.span <= span) return size.isZero();
    span = precise.span;
  }
}

function hasValueAt(tree: Tree, point: Point): boolean {
  try {
    return Boolean(exactValue(tree, point) ?? new PreciseEvaluator(point, 60).sizeOf(tree));
  } catch (thrown) {
    if (thrown instanceof NoValue) return false;
    throw thrown;
  }
}

/** Whether two expressions are equal for all real values of their variables. */
export function sameValue(first: Tree, second: Tree): boolean {
  const left = rewrite(first, asArithmetic);
  const right = rewrite(second, asArithmetic);
  const difference = minus(left, right);
  if (!partsOf(difference).every(({ op }) => ARITHMETIC.test(op))) return false;
  try {
    const points = pointsFor(difference);
    let agreed = 0;
    for (const point of points) {
      const defined = hasValueAt(left, point);
      if (defined !== hasValueAt(right, point)) return false;
      if (!defined) continue;
      if (!vanishesAt(difference, point)) return false;
      agreed++;
    }
    return agreed >= Math.min(points.length, MIN_POINTS);
  } catch (thrown) {
    if (thrown instanceof Undecided) return cancels(difference);
    if (thrown instanceof NoValue) return false;
    throw thrown;
  }
}
