import type { MovedExample } from "../compare/comparison.js";
import { Examples, Numbering } from "../compare/examples.js";
import { bySize, eachMove, examplesOf, type Move } from "../compare/moved.js";
import { pairUp } from "../compare/pairs.js";
import { sliceOfMoves } from "./portable/moves.js";
import type { Slice } from "./portable/shapes.js";

/** Every example whose reward differs between two runs, largest first. Prompts are read only for those that are asked for. */
export class MovedList {
  readonly #a: Examples;
  readonly #b: Examples;
  readonly #moves: Move[] = [];
  /** The page asks for its slice again and again, to follow the runs. */
  #lastSlice: { question: string; slice: Slice<MovedExample> } | undefined;

  private constructor(numbering: Numbering, a: Examples, b: Examples) {
    this.#a = a;
    this.#b = b;
    eachMove(pairUp(numbering, a, b).pairs, a, b, (move) => this.#moves.push(move));
    this.#moves.sort(bySize);
  }

  static async read(dirA: string, dirB: string): Promise<MovedList> {
    const numbering = new Numbering();
    return new MovedList(numbering, await Examples.read(dirA, numbering), await Examples.read(dirB, numbering));
  }

  async slice(params: URLSearchParams): Promise<Slice<MovedExample>> {
    const question = String(params);
    if (this.#lastSlice?.question === question) return this.#lastSlice.slice;
    const moves = sliceOfMoves(this.#moves, params, ({ source }) => source);
    const slice = { ...moves, items: await examplesOf(moves.items, this.#a, this.#b) };
    this.#lastSlice = { question, slice };
    return slice;
  }
}
