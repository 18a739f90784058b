import { shuffledIndices } from "../../records/identity.js";

/** One turn of one task. */
export interface Turn {
  /** Counts the source's turns over all passes, those that were skipped included. */
  number: number;
  /** Which pass through the source it belongs to, from 0. */
  pass: number;
  /** Where its task is in the selection. */
  row: number;
}

/** Goes through one source's tasks, pass after pass. */
export class SourceSampler {
  /** Where the source's rows are in the selection. */
  readonly #rows: Uint32Array;
  readonly #shuffleSeed: number | undefined;
  #drawn: number;
  #shuffled: { pass: number; order: Uint32Array } | undefined;

  constructor(rows: Uint32Array, shuffleSeed: number | undefined, drawn: number) {
    this.#rows = rows;
    this.#shuffleSeed = shuffleSeed;
    this.#drawn = drawn;
  }

  /** How many turns have been drawn or skipped. */
  get drawn(): number {
    return this.#drawn;
  }

  /** The pass of the next turn. */
  get pass(): number {
    return Math.floor(this.#drawn / this.#rows.length);
  }

  /** The next turn that is wanted. The caller sees to it that one will be. */
  draw(isWanted: (turn: Turn) => boolean): Turn {
    for (;;) {
      const turn = this.turn(this.#drawn);
      this.#drawn++;
      if (isWanted(turn)) return turn;
    }
  }

  turn(number: number): Turn {
    const { length } = this.#rows;
    const pass = Math.floor(number / length);
    const place = number % length;
    const index = this.#orderOf(pass)?.[place] ?? place;
    return { number, pass, row: this.#rows[index] ?? 0 };
  }

  #orderOf(pass: number): Uint32Array | undefined {
    if (this.#shuffleSeed === undefined) return undefined;
    if (this.#shuffled?.pass !== pass) {
      const { length } = this.#rows;
      this.#shuffled = { pass, order: shuffledIndices(length, length, this.#shuffleSeed + pass) };
    }
    return this.#shuffled.order;
  }
}
