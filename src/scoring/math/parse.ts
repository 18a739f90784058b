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

/** Recursive descent, from the loosest binding to the tightest. */
class Parser {
  readonly #in: Scanner;
  #depth = 0;
  #insideBars = false;

  constructor(scanner: Scanner) {
    this.#in = scanner;
  }

  list(): Tree {
    const items = [this.#relation()];
    let joiner = "";
    for (let match = this.#in.take(JOINER); match; match = this.#in.take(JOINER)) {
      joiner = joiner === "and" ? joiner : (match[1] ?? joiner);
      items.push(this.#relation());
    }
    return items.length === 1 && items[0] ? items[0] : node("list", items, joiner);
  }

  /** A relation's text has one character for each of its signs. */
  #relation(): Tree {
    if (!this.#in.sees(FUNCTION) && this.#in.sees(WORDS)) return word(this.#in.expect(WORDS));
    const named = this.#in.take(/^[fghpqFGP]\([a-z]\)(?= ?=)/);
    const side = (): Tree => this.#joined("ratio", /^:/, () => this.#joined("union", /^\\cup/, () => this.#quantity()));
    const sides = [named ? symbol(named[0]) : side()];
    let signs = "";
    while (this.#in.sees(/^[=<>≤≥≠∈]/)) {
      signs += this.#in.expect(/^./);
      sides.push(side());
    }
    return signs === "" && sides[0] ? sides[0] : node("relation", sides, signs);
  }

  #joined(op: string, sign: RegExp, item: () => Tree): Tree {
    const first = item();
    const items = [first];
    while (this.#in.take(sign)) items.push(item());
    return items.length === 1 ? first : node(op, items);
  }

  #quantity(): Tree {
    const money = this.#in.take(/^(-?)\\?([$€£])/);
    const sum = this.#sum(money?.[1] === "-");
    const unit = unitAhead(this.#in);
    if (unit) this.#in.take(unit.pattern);
    const names = new Set([money?.[2], unit?.name].filter(Boolean));
    return names.size > 0 ? node("unit", [sum], [...names].join(" ")) : sum;
  }

  #sum(negated = false): Tree {
    const terms = [negated ? negative(this.#product()) : this.#signed(() => this.#product())];
    while (this.#in.sees(/^(?:[-+]|\\pm|\\mp)/)) terms.push(this.#signed(() => this.#product()));
    return terms.length === 1 && terms[0] ? terms[0] : node("+", terms);
  }

  #signed(operand: () => Tree): Tree {
    const sign = this.#in.take(/^(?:[-+]|\\pm|\\mp)/)?.[0];
    if (!sign) return operand();
    const tree = this.#signed(operand);
    if (sign === "+") return tree;
    if (sign === "-") return tree.op === "unit" ? { ...tree, args: tree.args.map(negative) } : negative(tree);
    return node("±", [sign === "\\pm" ? tree : negative(tree)]);
  }

  #product(): Tree {
    let tree = this.#power();
    for (;;) {
      const sign = this.#in.take(/^[*/]/)?.[0];
      if (sign) tree = node(sign, [tree, this.#signed(() => this.#power())]);
      else if (!this.#seesFactor(tree)) return tree;
      else if (LOOSE_WORD.test(this.#in.rest) && !this.#in.sees(FUNCTION)) throw new Undecided();
      else tree = node("*", [tree, this.#power()]);
    }
  }

  /** A number never follows without a sign: "2 3" is not 6. */
  #seesFactor(before: Tree): boolean {
    if (this.#in.sees(ENDS_TERM) || this.#in.sees(DECIMAL) || (this.#insideBars && this.#in.sees(/^\|/))) return false;
    return before.op === "symbol" && before.text !== "pi" ? !this.#in.sees(/^\\text/) : !unitAhead(this.#in);
  }

  #power(): Tree {
    let tree = this.#atom();
    for (;;) {
      const mark = this.#in.take(/^(?:!+|[°%^])/)?.[0];
      if (!mark) return tree;
      if (mark === "^") tree = node("^", [tree, this.#exponent()]);
      else tree = mark.startsWith("!") ? node(mark, [tree]) : node("unit", [tree], mark);
    }
  }

  #exponent(): Tree {
    const tree = this.#signed(() => this.#argument(DECIMAL));
    return this.#in.take(/^\^/) ? node("^", [tree, this.#exponent()]) : tree;
  }

  #argument(digits = /^\d/): Tree {
    const match = this.#in.take(digits);
    return match ? number(match[0]) : this.#atom();
  }

  #until(end: RegExp): Tree {
    const tree = this.list();
    this.#in.expect(end);
    return tree;
  }

  #atom(): Tree {
    if (++this.#depth > MAX_DEPTH) throw new Undecided();
    const tree = parseNumber(this.#in) ?? this.#enclosed() ?? this.#command() ?? this.#name();
    this.#depth--;
    return tree;
  }

  #enclosed(): Tree | undefined {
    if (this.#in.take(/^\{/)) return this.#until(/^\}/);
    if (this.#in.take(/^(?:\\emptyset|\\varnothing|\\\{ ?\\\})/)) return node("set", []);
    if (this.#in.take(/^\\\{/)) return node("set", itemsOf(this.#until(/^\\\}/)));
    if (this.#in.take(/^\\langle/)) return node("bracket", itemsOf(this.#until(/^\\rangle/)), "()");
    if (this.#in.take(/^\\lfloor/)) return node("floor", [this.#until(/^\\rfloor/)]);
    if (this.#in.take(/^\\lceil/)) return negative(node("floor", [negative(this.#until(/^\\rceil/))]));
    if (this.#in.take(/^\\begin\{[pb]?matrix\}/)) return this.#matrix();
    if (this.#in.take(/^\|/)) {
      const outside = this.#insideBars;
      this.#insideBars = true;
      const tree = node("abs", [this.#until(/^\|/)]);
      this.#insideBars = outside;
      return tree;
    }
    const open = this.#in.take(/^[([]/)?.[0];
    if (!open) return undefined;
    const inner = this.list();
    const ends = open + this.#in.expect(/^[)\]]/);
    if (itemsOf(inner).length > 1) return node("bracket", inner.args, ends);
    if (ends !== "()" && ends !== "[]") throw new Undecided();
    return inner;
  }

  #matrix(): Tree {
    const rows: Tree[] = [];
    do {
      const cells = [this.#sum()];
      while (this.#in.take(/^&/)) cells.push(this.#sum());
      rows.push(node("row", cells));
    } while (this.#in.take(/^¶/) && !this.#in.sees(/^\\end/));
    this.#in.expect(/^\\end\{[pb]?matrix\}/);
    return node("matrix", rows);
  }

  #command(): Tree | undefined {
    if (this.#in.take(/^\\frac/)) return over(this.#argument(), this.#argument());
    if (this.#in.take(/^\\binom/)) return node("binom", [this.#argument(), this.#argument()]);
    if (this.#in.take(/^\\infty/)) return INFINITY;
    if (this.#in.take(/^\\mathbb ?(?:\{R\}|R)/)) return node("bracket", [negative(INFINITY), INFINITY], "()");
    if (this.#in.take(/^\\?sqrt/)) {
      const index = this.#in.take(/^\[/) ? this.#until(/^\]/) : number(2);
      return node("^", [this.#argument(DECIMAL), over(number(1), index)]);
    }
    const text = this.#in.take(/^\\text\{([^{}]*)\}/)?.[1];
    if (text !== undefined) return word(text);
    const name = this.#in.take(FUNCTION)?.[1];
    return name ? this.#call(name) : undefined;
  }

  #call(name: string): Tree {
    // A bare \log has base 10 in some books and e in others, so only what holds in any base is taken as true.
    const base = name === "log" && (this.#in.take(/^_/) ? this.#argument() : symbol("base of log"));
    const exponent = this.#in.take(/^\^/) && this.#signed(() => this.#argument());
    const bracketed = this.#in.sees(/^\(/);
    let input = bracketed ? this.#atom() : this.#power();
    while (!bracketed && this.#seesFactor(input) && !this.#in.sees(FUNCTION) && !this.#in.sees(/^\(/)) {
      input = node("*", [input, this.#power()]);
    }
    if (exponent && exponent.op !== "number") {
      if (exponent.op !== "*" || exponent.args[0]?.text !== "-1" || argument(exponent, 1).text !== "1")
        throw new Undecided();
      return node(`arc${name}`, [input]);
    }
    const call = base ? over(node("ln", [input]), node("ln", [base])) : node(name, [input]);
    return exponent ? node("^", [call, exponent]) : call;
  }

  #name(): Tree {
    // f(2) is a function's value, not 2f.
    const applied = this.#in.take(/^[fg](?=\()/)?.[0];
    if (applied) return node("apply", [this.#atom()], applied);
    const greek = this.#in.take(GREEK);
    // A long run of letters beside a number is prose, whose letters must not commute.
    if (!greek && this.#in.sees(/^[a-zA-Z]{5}/)) throw new Undecided();
    const name = greek?.[1] ?? greek?.[2] ?? this.#in.expect(/^[a-zA-Z]/);
    const index = this.#in.take(/^_(?:\{([^{}]+)\}|(\w))/);
    return symbol(index ? `${name}_${(index[1] ?? index[2])?.replaceAll(" ", "")}` : name);
  }
}
