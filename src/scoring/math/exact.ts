import { Fraction } from "fraction.js";
import { NoValue, type Tree, Undecided } from "./tree.js";

/** A value for each variable. */
export type Point = ReadonlyMap<string, Fraction>;

const MAX_BITS = 100_000;
const MAX_FACTORS = 10_000n;

const bitsOf = ({ n, d }: Fraction): number => (n * d).toString(2).length;
const isNatural = (value: Fraction): boolean => value.d === 1n && value.s > 0n;

/** Multiplies from × (from - 1) × ..., with `count` factors. */
function fallingFactorial(from: bigint, count: bigint): Fraction {
  if (count > MAX_FACTORS) throw new Undecided();
  let product = 1n;
  for (let step = 0n; step < count; step++) product *= from - step;
  return new Fraction(product);
}

function divide(dividend: Fraction, divisor: Fraction): Fraction {
  if (divisor.n === 0n) throw new NoValue();
  return dividend.div(divisor);
}

function power(base: Fraction, exponent: Fraction): Fraction | undefined {
  if (exponent.d !== 1n) return undefined;
  if (base.n === 0n && exponent.n === 0n) throw new Undecided();
  if (base.n === 0n && exponent.s < 0n) throw new NoValue();
  if (BigInt(bitsOf(base) - 1) * exponent.n > MAX_BITS) throw new Undecided();
  return base.pow(exponent);
}

/** The value as a fraction, or undefined if it takes more than rational arithmetic. */
export function exactValue(tree: Tree, point: Point): Fraction | undefined {
  if (tree.op === "number") return new Fraction(tree.text);
  if (tree.op === "symbol") return point.get(tree.text);
  const values = tree.args.map((part) => exactValue(part, point));
  if (!values.every((value) => value !== undefined)) return undefined;
  const [first, second] = values;
  if (!first) return undefined;
  if (tree.op === "+") return values.reduce((sum, value) => sum.add(value));
  if (tree.op === "*") return values.reduce((product, value) => product.mul(value));
  if (tree.op === "abs") return first.abs();
  if (tree.op === "floor") return first.floor();
  if (tree.op === "!") return isNatural(first) ? fallingFactorial(first.n, first.n) : undefined;
  if (!second) return undefined;
  if (tree.op === "^") return power(first, second);
  if (tree.op === "/") return divide(first, second);
  if (tree.op === "binom" && isNatural(first) && isNatural(second)) {
    return fallingFactorial(first.n, second.n).div(fallingFactorial(second.n, second.n));
  }
  return undefined;
}
