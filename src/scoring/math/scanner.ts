import { Undecided } from "./tree.js";

/** A position in a text. Spaces before a match are skipped. Every pattern starts with `^`. */
export class Scanner {
  #rest: string;

  constructor(text: string) {
    this.#rest = text;
  }

  /** What is left, with any space before it. */
  get rest(): string {
    return this.#rest;
  }

  sees(pattern: RegExp): boolean {
    return pattern.test(this.#rest.trimStart());
  }

  take(pattern: RegExp): RegExpExecArray | null {
    const rest = this.#rest.trimStart();
    const match = pattern.exec(rest);
    if (match) this.#rest = rest.slice(match[0].length);
    return match;
  }

  expect(pattern: RegExp): string {
    const match = this.take(pattern);
    if (!match) throw new Undecided();
    return match[0];
  }
}
