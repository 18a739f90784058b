import { formatPath } from "../core/json.js";
import { preview } from "../core/validation.js";

const MAX_OF_EACH = 25;

/** Problems of single lines and of the whole run are capped apart, so that neither kind crowds out the other. */
export class Problems {
  readonly #ofLines: string[] = [];
  readonly #ofRun: string[] = [];
  #omitted = 0;

  ofLine(file: string, line: number | undefined, what: string): void {
    this.#add(this.#ofLines, line === undefined ? `${file} ${what}.` : `${file} line ${line} ${what}.`);
  }

  ofRun(sentence: string): void {
    this.#add(this.#ofRun, sentence);
  }

  #add(list: string[], problem: string): void {
    // Control characters are replaced, because names and values come from the files and go to a terminal.
    if (list.length < MAX_OF_EACH) list.push(problem.replace(/\p{Cc}/gu, "\ufffd"));
    else this.#omitted++;
  }

  list(): string[] {
    const more = this.#omitted > 0 ? [`And ${this.#omitted} more.`] : [];
    return [...this.#ofLines, ...this.#ofRun, ...more];
  }
}

/** Numbers need only be close, because another release may round the last digits differently. */
export function isClose(a: unknown, b: unknown): boolean {
  if (typeof a !== "number" || typeof b !== "number") return a === b;
  return Math.abs(a - b) <= 1e-12 * Math.max(1, Math.abs(a), Math.abs(b));
}

/** Yields each place where two pieces of JSON data differ. */
export function* disagreements(
  said: unknown,
  found: unknown,
  path: string[] = [],
): Generator<{ path: string; said: string; found: string }> {
  if (typeof said === "object" && said && typeof found === "object" && found) {
    const saidByKey = new Map(Object.entries(said));
    const foundByKey = new Map(Object.entries(found));
    for (const key of new Set([...saidByKey.keys(), ...foundByKey.keys()])) {
      yield* disagreements(saidByKey.get(key), foundByKey.get(key), [...path, key]);
    }
  } else if (!isClose(said, found)) {
    const show = (value: unknown): string => (value === undefined ? "(none)" : preview(value));
    yield { path: formatPath(path), said: show(said), found: show(found) };
  }
}
