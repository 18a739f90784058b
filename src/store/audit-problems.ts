import { formatPath } from "../core/json.js";
import { preview } from "../core/validation.js";

const MAX_OF_EACH = 25;

/** Problems of single lines and of the whole run are capped apart, so that neither kind crowds out the other. */
export class Problems {
  readonly #ofLines: string[] = [];
  readonly #ofRun: string[] = [];
  #left = 0;

  ofLine(file: string, line: number | undefined, what: string): void {
    this.#add(this.#ofLines, line === undefined ? `${file} ${what}.` : `${file} line ${line} ${what}.`);
  }

  ofRun(sentence: string): void {
    this.#add(this.#ofRun, sentence);
  }

  #add(list: string[], problem: string): void {
    // Names and values come from the files, and go to a terminal.
    if (list.length < MAX_OF_EACH) list.push(problem.replace(/\p{Cc}/gu, "\ufffd"));
    else this.#left++;
  }

  list(): string[] {
    return [...this.#ofLines, ...this.#ofRun, ...(this.#left > 0 ? [`And ${this.#left} more.`] : [])];
  }
}

/** Another release may round its last digits differently. */
export function isClose(a: unknown, b: unknown): boolean {
  if (typeof a !== "number" || typeof b !== "number") return a === b;
  return Math.abs(a - b) <= 1e-12 * Math.max(1, Math.abs(a), Math.abs(b));
}

/** Each place where two pieces of JSON data differ. */
export function* disagreements(
  said: unknown,
  found: unknown,
  path: string[] = [],
): Generator<{ path: string; said: string; found: string }> {
  if (typeof said === "object" && said && typeof found === "object" && found) {
    const [ours, theirs] = [new Map(Object.entries(said)), new Map(Object.entries(found))];
    for (const key of new Set([...ours.keys(), ...theirs.keys()]))
      yield* disagreements(ours.get(key), theirs.get(key), [...path, key]);
  } else if (!isClose(said, found)) {
    const show = (value: unknown): string => (value === undefined ? "(none)" : preview(value));
    yield { path: formatPath(path), said: show(said), found: show(found) };
  }
}
