import { Decimal } from "decimal.js";
import { messageOf } from "../../core/errors.js";
import { exactValue, type Point } from "./exact.js";
import { argument, NoValue, type Tree, Undecided } from "./tree.js";

/** A complex number. The libraries for these use pairs of doubles, which are too coarse here. */
type Complex = readonly [re: Decimal, im: Decimal];

const add = ([a, b]: Complex, [c, d]: Complex): Complex => [a.plus(c), b.plus(d)];
const times = ([a, b]: Complex, [c, d]: Complex): Complex => [a.mul(c).minus(b.mul(d)), a.mul(d).plus(b.mul(c))];
const size = ([re, im]: Complex): Decimal => (im.isZero() ? re.abs() : re.pow(2).plus(im.pow(2)).sqrt());

function inverse([re, im]: Complex): Complex {
  const norm = re.pow(2).plus(im.pow(2));
  return [re.div(norm), im.neg().div(norm)];
}

const REAL_FUNCTIONS: Record<string, (x: Decimal) => Decimal> = {
  sin: (x) => x.sin(),
  cos: (x) => x.cos(),
  tan: (x) => x.sin().div(x.cos()),
  sec: (x) => x.cos().pow(-1),
  csc: (x) => x.sin().pow(-1),
  cot: (x) => x.cos().div(x.sin()),
  arcsin: (x) => x.asin(),
  arccos: (x) => x.acos(),
  arctan: (x) => x.atan(),
};

/** Past this power of ten, large or small, no affordable precision would show a difference. */
const MAX_SPAN = 250;
const NOISY_DIGITS = 10;

/** Works out values to a number of significant digits, and notes how far from 1 any step strayed. */
export class PreciseEvaluator {
  /** The largest power of ten met so far, up or down. */
  span = 0;
  /** The largest power of ten above 1 met so far, which sets the size of the rounding noise. */
  #largestExponent = 0;
  readonly #point: Point;
  readonly #digits: number;
  readonly #Decimal: typeof Decimal;

  constructor(point: Point, digits: number) {
    this.#point = point;
    this.#digits = digits;
    // Each instance has its own constructor, since work that is stopped midway leaves the precision changed.
    this.#Decimal = Decimal.clone({ precision: digits });
  }

  /** The size of the value, which is zero for a sum that cancels to within rounding. Throws `NoValue` if it has none. */
  sizeOf(tree: Tree): Decimal {
    try {
      return size(this.#value(tree));
    } catch (thrown) {
      // decimal.js knows about a thousand digits of pi and of ln 10, and a large argument can need more.
      if (messageOf(thrown) === "[DecimalError] Precision limit exceeded") throw new Undecided();
      throw thrown;
    }
  }

  #real(value: Decimal | string | number): Complex {
    return [new this.#Decimal(value), new this.#Decimal(0)];
  }

  #value(tree: Tree): Complex {
    const value = this.#compute(tree);
    if (!value.every((part) => part.isFinite())) throw new NoValue();
    // A part that is dwarfed by the other is what rounding left of a zero.
    const kept = (part: Decimal, other: Decimal): Decimal =>
      other.isZero() || other.e - part.e < this.#digits - NOISY_DIGITS ? part : new this.#Decimal(0);
    const re = kept(value[0], value[1]);
    const im = kept(value[1], value[0]);
    this.#largestExponent = Math.max(this.#largestExponent, re.e, im.e);
    this.span = Math.max(this.span, Math.abs(re.e), Math.abs(im.e));
    if (this.span > MAX_SPAN) throw new Undecided();
    return [re, im];
  }

  /**
   * Rounds a value that is within noise of a whole number, because noise must not decide a floor, a side of a branch
   * cut or a division by zero.
   */
  #snap(value: Decimal): Decimal {
    const whole = value.round();
    const noise = `1e${NOISY_DIGITS + this.#largestExponent - this.#digits}`;
    const distance = value.minus(whole).abs();
    return distance.lt(noise) ? whole.plus(0) : value;
  }

  #compute(tree: Tree): Complex {
    const exact = exactValue(tree, this.#point);
    if (exact) {
      // 1 + 10^-100 is near 1, yet needs the digits of its denominator.
      this.span = Math.max(this.span, String(exact.d).length);
      return this.#real(new this.#Decimal(String(exact.s * exact.n)).div(String(exact.d)));
    }
    if (tree.op === "symbol") {
      if (tree.text === "i") return [new this.#Decimal(0), new this.#Decimal(1)];
      return this.#real(tree.text === "e" ? this.#Decimal.exp(1) : this.#Decimal.acos(-1));
    }
    if (tree.op === "^") return this.#power(argument(tree, 0), argument(tree, 1));
    const values = tree.args.map((part) => this.#value(part));
    const [first, second] = values;
    if (!first) throw new Undecided();
    if (tree.op === "+") return this.#snapParts(values.reduce(add));
    if (tree.op === "*") return values.reduce(times);
    if (tree.op === "/" && second) return times(first, inverse(second));
    if (tree.op === "abs") return this.#real(size(first));
    if (tree.op === "exp") return this.#exp(first);
    if (tree.op === "ln") return this.#ln(first);
    const real = tree.op === "floor" ? (x: Decimal) => this.#snap(x).floor() : REAL_FUNCTIONS[tree.op];
    if (!real || !first[1].isZero()) throw new Undecided();
    if (/^(?:tan|sec)$/.test(tree.op) && this.#snap(first[0].cos()).isZero()) throw new NoValue();
    if (/^(?:cot|csc)$/.test(tree.op) && this.#snap(first[0].sin()).isZero()) throw new NoValue();
    return this.#snapParts(this.#real(real(first[0])));
  }

  #snapParts([re, im]: Complex): Complex {
    return [this.#snap(re), this.#snap(im)];
  }

  #exp([re, im]: Complex): Complex {
    if (re.abs().gt(MAX_SPAN * Math.LN10)) throw new Undecided();
    return times(this.#real(re.exp()), this.#snapParts([im.cos(), im.sin()]));
  }

  #ln([re, im]: Complex): Complex {
    if (re.isZero() && im.isZero()) throw new NoValue();
    const angle = this.#Decimal.atan2(im.isZero() ? 0 : im, re);
    return [size([re, im]).ln(), angle];
  }

  #power(baseTree: Tree, exponentTree: Tree): Complex {
    const base = this.#value(baseTree);
    const exponent = this.#value(exponentTree);
    const ratio = exactValue(exponentTree, this.#point);
    const [re, im] = base;
    if (im.isZero() && re.isZero() && exponent[0].gt(0)) return base;
    if (im.isZero() && ratio?.equals("1/2")) {
      return re.isNegative() ? [im.abs(), re.neg().sqrt()] : this.#real(re.sqrt());
    }
    // An odd root of a negative number is the real one, as in school.
    if (im.isZero() && re.isNegative() && ratio && ratio.d % 2n === 1n) {
      const magnitude = this.#exp(times(exponent, this.#real(re.neg().ln())));
      return times(magnitude, this.#real(ratio.n % 2n === 1n ? -1 : 1));
    }
    return this.#exp(times(exponent, this.#ln(base)));
  }
}
