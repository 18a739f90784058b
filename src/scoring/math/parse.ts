import { DECIMAL, parseNumber } from "./parse-number.js";
import { Scanner } from "./scanner.js";
import { argument, INFINITY, negative, node, number, over, symbol, type Tree, Undecided } from "./tree.js";
import { unitAhead } from "./units.js";

const MAX_DEPTH = 60;
const FUNCTION = /^\\?((?:arc)?(?:sin|cos|tan)h?|sec|csc|cot|ln|log|exp)(?![a-z]{2})/;
const GREEK =
  /^\\(?:var)?(pi|alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi|chi|psi|omega|ell|Delta|Omega)(?![a-zA-Z])|^(pi)\b/;
/** Letters set off by a space, as in "5 ton", are a word and not a product. */
const LOOSE_WORD = /^ (?!sqrt)[a-zA-Z]{3}/;
const JOINER = /^(?:, ?)?(or|and)\b|^[,;]/;
const ENDS_TERM = /^(?:$|[-+*/=<>≤≥≠∈,;:&¶)\]}]|\\(?:\}|pm|mp|cup|end|rangle|rfloor|rceil)|(?:or|and)\b)/;
const WORDS = /^(?!pi\b)[a-zA-Z]{2,}(?: (?!(?:or|and)\b)[a-zA-Z]{2,})*(?= ?(?:$|[,)]|\\\}|(?:or|and)\b))/;

/** Reads tidied LaTeX, all of it. Throws `Undecided` at anything that it does not know. */
export function parse(text: string): Tree {
  const scanner = new Scanner(text);
  const tree = new Parser(scanner).list();
  scanner.expect(/^$/);
  return tree;
}

const word = (text: string): Tree => node("word", [], text.trim());
const itemsOf = (tree: Tree): readonly Tree[] => (tree.op === "list" && tree.text === "" ? tree.args : [tree]);

/** A recursive-descent parser. Its methods go from the loosest binding to the tightest. */
class Parser {
  readonly #scanner: Scanner;
  #depth = 0;
  #insideBars = false;

  constructor(scanner: Scanner) {
    this.#scanner = scanner;
  }

  list(): Tree {
    const items = [this.#relation()];
    let joiner = "";
    for (let match = this.#scanner.take(JOINER); match; match = this.#scanner.take(JOINER)) {
      if (joiner !== "and") joiner = match[1] ?? joiner;
      items.push(this.#relation());
    }
    return items.length === 1 && items[0] ? items[0] : node("list", items, joiner);
  }

  /** A relation's text has one character for each of its signs. */
  #relation(): Tree {
    if (!this.#scanner.sees(FUNCTION) && this.#scanner.sees(WORDS)) return word(this.#scanner.expect(WORDS));
    const named = this.#scanner.take(/^[fghpqFGP]\([a-z]\)(?= ?=)/);
    const side = (): Tree => this.#joined("ratio", /^:/, () => this.#joined("union", /^\\cup/, () => this.#quantity()));
    const sides = [named ? symbol(named[0]) : side()];
    let signs = "";
    while (this.#scanner.sees(/^[=<>≤≥≠∈]/)) {
      signs += this.#scanner.expect(/^./);
      sides.push(side());
    }
    return signs === "" && sides[0] ? sides[0] : node("relation", sides, signs);
  }

  #joined(op: string, sign: RegExp, item: () => Tree): Tree {
    const first = item();
    const items = [first];
    while (this.#scanner.take(sign)) items.push(item());
    return items.length === 1 ? first : node(op, items);
  }

  #quantity(): Tree {
    const money = this.#scanner.take(/^(-?)\\?([$€£])/);
    const sum = this.#sum(money?.[1] === "-");
    const unit = unitAhead(this.#scanner);
    if (unit) this.#scanner.take(unit.pattern);
    const names = new Set([money?.[2], unit?.name].filter(Boolean));
    return names.size > 0 ? node("unit", [sum], [...names].join(" ")) : sum;
  }

  #sum(negated = false): Tree {
    const terms = [negated ? negative(this.#product()) : this.#signed(() => this.#product())];
    while (this.#scanner.sees(/^(?:[-+]|\\pm|\\mp)/)) terms.push(this.#signed(() => this.#product()));
    return terms.length === 1 && terms[0] ? terms[0] : node("+", terms);
  }

  #signed(operand: () => Tree): Tree {
    const sign = this.#scanner.take(/^(?:[-+]|\\pm|\\mp)/)?.[0];
    if (!sign) return operand();
    const tree = this.#signed(operand);
    if (sign === "+") return tree;
    if (sign === "-") return tree.op === "unit" ? { ...tree, args: tree.args.map(negative) } : negative(tree);
    return node("±", [sign === "\\pm" ? tree : negative(tree)]);
  }

  #product(): Tree {
    let tree = this.#power();
    for (;;) {
      const sign = this.#scanner.take(/^[*/]/)?.[0];
      if (sign) tree = node(sign, [tree, this.#signed(() => this.#power())]);
      else if (!this.#seesFactor(tree)) return tree;
      else if (LOOSE_WORD.test(this.#scanner.rest) && !this.#scanner.sees(FUNCTION)) throw new Undecided();
      else tree = node("*", [tree, this.#power()]);
    }
  }

  /** Whether a factor follows with no sign before it. A number never counts, since "2 3" is not 6. */
  #seesFactor(before: Tree): boolean {
    if (this.#scanner.sees(ENDS_TERM) || this.#scanner.sees(DECIMAL) || (this.#insideBars && this.#scanner.sees(/^\|/)))
      return false;
    const followsVariable = before.op === "symbol" && before.text !== "pi";
    return followsVariable ? !this.#scanner.sees(/^\\text/) : !unitAhead(this.#scanner);
  }

  #power(): Tree {
    let tree = this.#atom();
    for (;;) {
      const mark = this.#scanner.take(/^(?:!+|[°%^])/)?.[0];
      if (!mark) return tree;
      if (mark === "^") tree = node("^", [tree, this.#exponent()]);
      else tree = mark.startsWith("!") ? node(mark, [tree]) : node("unit", [tree], mark);
    }
  }

  #exponent(): Tree {
    const tree = this.#signed(() => this.#argument(DECIMAL));
    return this.#scanner.take(/^\^/) ? node("^", [tree, this.#exponent()]) : tree;
  }

  #argument(digits = /^\d/): Tree {
    const match = this.#scanner.take(digits);
    return match ? number(match[0]) : this.#atom();
  }

  #listUntil(end: RegExp): Tree {
    const tree = this.list();
    this.#scanner.expect(end);
    return tree;
  }

  #atom(): Tree {
    this.#depth++;
    if (this.#depth > MAX_DEPTH) throw new Undecided();
    const tree = parseNumber(this.#scanner) ?? this.#enclosed() ?? this.#command() ?? this.#name();
    this.#depth--;
    return tree;
  }

  #enclosed(): Tree | undefined {
    if (this.#scanner.take(/^\{/)) return this.#listUntil(/^\}/);
    if (this.#scanner.take(/^(?:\\emptyset|\\varnothing|\\\{ ?\\\})/)) return node("set", []);
    if (this.#scanner.take(/^\\\{/)) return node("set", itemsOf(this.#listUntil(/^\\\}/)));
    if (this.#scanner.take(/^\\langle/)) return node("bracket", itemsOf(this.#listUntil(/^\\rangle/)), "()");
    if (this.#scanner.take(/^\\lfloor/)) return node("floor", [this.#listUntil(/^\\rfloor/)]);
    if (this.#scanner.take(/^\\lceil/)) return negative(node("floor", [negative(this.#listUntil(/^\\rceil/))]));
    if (this.#scanner.take(/^\\begin\{[pb]?matrix\}/)) return this.#matrix();
    if (this.#scanner.take(/^\|/)) {
      const outside = this.#insideBars;
      this.#insideBars = true;
      const tree = node("abs", [this.#listUntil(/^\|/)]);
      this.#insideBars = outside;
      return tree;
    }
    const open = this.#scanner.take(/^[([]/)?.[0];
    if (!open) return undefined;
    const inner = this.list();
    const ends = open + this.#scanner.expect(/^[)\]]/);
    if (itemsOf(inner).length > 1) return node("bracket", inner.args, ends);
    if (ends !== "()" && ends !== "[]") throw new Undecided();
    return inner;
  }

  #matrix(): Tree {
    const rows: Tree[] = [];
    do {
      const cells = [this.#sum()];
      while (this.#scanner.take(/^&/)) cells.push(this.#sum());
      rows.push(node("row", cells));
    } while (this.#scanner.take(/^¶/) && !this.#scanner.sees(/^\\end/));
    this.#scanner.expect(/^\\end\{[pb]?matrix\}/);
    return node("matrix", rows);
  }

  #command(): Tree | undefined {
    if (this.#scanner.take(/^\\frac/)) return over(this.#argument(), this.#argument());
    if (this.#scanner.take(/^\\binom/)) return node("binom", [this.#argument(), this.#argument()]);
    if (this.#scanner.take(/^\\infty/)) return INFINITY;
    if (this.#scanner.take(/^\\mathbb ?(?:\{R\}|R)/)) return node("bracket", [negative(INFINITY), INFINITY], "()");
    if (this.#scanner.take(/^\\?sqrt/)) {
      const index = this.#scanner.take(/^\[/) ? this.#listUntil(/^\]/) : number(2);
      return node("^", [this.#argument(DECIMAL), over(number(1), index)]);
    }
    const text = this.#scanner.take(/^\\text\{([^{}]*)\}/)?.[1];
    if (text !== undefined) return word(text);
    const name = this.#scanner.take(FUNCTION)?.[1];
    return name ? this.#functionValue(name) : undefined;
  }

  #functionValue(name: string): Tree {
    // A bare \log has base 10 in some books and e in others, so only what holds in any base is taken as true.
    const base = name === "log" && (this.#scanner.take(/^_/) ? this.#argument() : symbol("base of log"));
    const exponent = this.#scanner.take(/^\^/) && this.#signed(() => this.#argument());
    const bracketed = this.#scanner.sees(/^\(/);
    let input = bracketed ? this.#atom() : this.#power();
    while (!bracketed && this.#seesFactor(input) && !this.#scanner.sees(FUNCTION) && !this.#scanner.sees(/^\(/)) {
      input = node("*", [input, this.#power()]);
    }
    if (exponent && exponent.op !== "number") {
      // The power -1 on a function's name means its inverse.
      const isMinusOne = exponent.op === "*" && exponent.args[0]?.text === "-1" && argument(exponent, 1).text === "1";
      if (!isMinusOne) throw new Undecided();
      return node(`arc${name}`, [input]);
    }
    const value = base ? over(node("ln", [input]), node("ln", [base])) : node(name, [input]);
    return exponent ? node("^", [value, exponent]) : value;
  }

  #name(): Tree {
    // f(2) is a function's value, not 2f.
    const applied = this.#scanner.take(/^[fg](?=\()/)?.[0];
    if (applied) return node("apply", [this.#atom()], applied);
    const greek = this.#scanner.take(GREEK);
    // A long run of letters beside a number is prose, whose letters must not commute.
    if (!greek && this.#scanner.sees(/^[a-zA-Z]{5}/)) throw new Undecided();
    const name = greek?.[1] ?? greek?.[2] ?? this.#scanner.expect(/^[a-zA-Z]/);
    const index = this.#scanner.take(/^_(?:\{([^{}]+)\}|(\w))/);
    return symbol(index ? `${name}_${(index[1] ?? index[2])?.replaceAll(" ", "")}` : name);
  }
}
