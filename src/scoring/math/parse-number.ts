import type { Scanner } from "./scanner.js";
import { node, number, over, type Tree } from "./tree.js";

const REPEATING = /^(\d*)\.(\d*)\\(?:overline|bar) ?(?:\{(\d+)\}|(\d))/;
/** Scientific notation. It does not match 2e-1, which is read as 2e minus 1. */
const SCIENTIFIC = /^(\d+\.\d+|1|\d+(?=E|e\d))[eE]\+?(-?\d+)/;
const MIXED = /^(\d+)(?: ?\\frac ?(?:\{(\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))| (\d+)\/(\d+))(?![\d.^])/;
export const DECIMAL = /^(?:\d*\.\d+|\d+)/;

const tenTo = (exponent: string | number): Tree => node("^", [number(10), number(exponent)]);

export function parseNumber(scanner: Scanner): Tree | undefined {
  const repeating = scanner.take(REPEATING);
  if (repeating) {
    const [, whole = "", fixed = "", long, short = ""] = repeating;
    const cycle = long ?? short;
    const tail = over(number(cycle), number("9".repeat(cycle.length) + "0".repeat(fixed.length)));
    return node("+", [number(`${whole || 0}.${fixed}0`), tail]);
  }
  const scientific = scanner.take(SCIENTIFIC);
  if (scientific) return node("*", [number(scientific[1] ?? ""), tenTo(scientific[2] ?? "")]);
  const [whole, top, bottom] = MIXED.exec(scanner.rest.trimStart())?.slice(1).filter(Boolean) ?? [];
  if (whole && top && bottom && BigInt(top) < BigInt(bottom)) {
    scanner.take(MIXED);
    return node("+", [number(whole), over(number(top), number(bottom))]);
  }
  const digits = scanner.take(DECIMAL)?.[0];
  if (digits === undefined) return undefined;
  const base = scanner.take(/^_(?:\{(\d+)\}|(\d+))/);
  return base ? node("base", [number(digits)], base[1] ?? base[2]) : number(digits);
}
