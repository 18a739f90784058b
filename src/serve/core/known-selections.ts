import { readDifferently } from "../../core/errors.js";
import type { Backend } from "../../records/backend.js";
import type { Selection } from "../../records/selection.js";

const MAX_REMEMBERED = 256;

/**
 * The selections that this machine's own dataset is known to have. A worker allocates memory for as many rows as a
 * selection claims, so a client's selection is confirmed before a worker sees it.
 */
export class KnownSelections {
  readonly #backend: Backend;
  readonly #known = new Set<string>();
  readonly #confirming = new Map<string, Promise<void>>();
  #requestCount = 0;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  add(selection: Selection): void {
    if (this.#known.size >= MAX_REMEMBERED) this.#known.clear();
    this.#known.add(keyOf(selection));
  }

  /** Returns undefined for a known selection. Any other was described on another machine, or before a restart. */
  confirm(selection: Selection): Promise<void> | undefined {
    const key = keyOf(selection);
    if (this.#known.has(key)) return undefined;
    let confirming = this.#confirming.get(key);
    if (!confirming) {
      confirming = this.#compareWithDataset(selection).finally(() => this.#confirming.delete(key));
      this.#confirming.set(key, confirming);
    }
    return confirming;
  }

  async #compareWithDataset(selection: Selection): Promise<void> {
    const { split, shuffle_seed, count: limit } = selection;
    this.#requestCount++;
    const request = { selection: { split, shuffle_seed, limit }, offset: 0 };
    const found = await this.#backend.describe(`confirm.${this.#requestCount}`, request);
    if (keyOf(found.selection) !== keyOf(selection)) throw readDifferently();
    this.add(selection);
  }
}

function keyOf({ split, shuffle_seed, count, total }: Selection): string {
  return JSON.stringify([split, shuffle_seed, count, total]);
}
