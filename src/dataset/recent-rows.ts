/** About how many characters of rows are kept. */
const MAX_KEPT_LENGTH = 32 * 2 ** 20;
/** What a value costs beside its text. */
const LENGTH_OF_A_VALUE = 8;
const MAX_MEASURED_DEPTH = 8;

/** The rows that a reader passed last. Asking for one of them again does not send the reader back to the start. */
export class RecentRows {
  /** By index, oldest first. */
  readonly #rows = new Map<number, { row: unknown; length: number }>();
  #length = 0;

  get(index: number): unknown {
    return this.#rows.get(index)?.row;
  }

  add(index: number, row: unknown): void {
    this.#remove(index);
    const length = roughLength(row, 0);
    this.#rows.set(index, { row, length });
    this.#length += length;
    if (this.#length <= MAX_KEPT_LENGTH) return;
    // Many go at once, since finding the oldest key of a Map is slow after many have been deleted.
    for (const oldest of this.#rows.keys()) {
      if (this.#length <= MAX_KEPT_LENGTH * 0.9) break;
      this.#remove(oldest);
    }
  }

  #remove(index: number): void {
    this.#length -= this.#rows.get(index)?.length ?? 0;
    this.#rows.delete(index);
  }
}

/** It does not turn the row into JSON, which would read the files of its images. */
function roughLength(value: unknown, depth: number): number {
  if (typeof value === "string") return LENGTH_OF_A_VALUE + value.length;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  if (typeof value !== "object" || value === null || depth === MAX_MEASURED_DEPTH) return LENGTH_OF_A_VALUE;
  return Object.values(value).reduce<number>((sum, part) => sum + roughLength(part, depth + 1), LENGTH_OF_A_VALUE);
}
