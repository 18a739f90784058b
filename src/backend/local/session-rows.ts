import { RollpoolError } from "../../core/errors.js";
import type { Datasets } from "../../dataset/datasets.js";
import type { CheckedRow } from "../../records/input.js";
import type { Selection } from "../../records/selection.js";

interface Split {
  id: string;
  settings: { selection: Selection };
  /** The first row and the row count of each source that has been asked for. A group keeps a source's rows together. */
  sources: Map<string, Promise<[first: number, count: number]>>;
}

/** Finds the dataset's rows for sessions, which have no selection of their own. */
export class SessionRows {
  readonly #datasets: Datasets;
  readonly #splits = new Map<string, Promise<Split>>();

  constructor(datasets: Datasets) {
    this.#datasets = datasets;
  }

  async get(name: Selection["split"], index: number, source: string | undefined): Promise<CheckedRow> {
    const split = await remembered(this.#splits, name, () => this.#describe(name));
    const [first, count] =
      source === undefined
        ? [0, split.settings.selection.count]
        : await remembered(split.sources, source, () => this.#find(split, source));
    return this.#datasets.row(split, first + (((index % count) + count) % count));
  }

  async #describe(split: Selection["split"]): Promise<Split> {
    const { selection } = await this.#datasets.describe({
      selection: { split, shuffle_seed: null, limit: null },
      offset: 0,
    });
    return { id: `sessions ${split}`, settings: { selection }, sources: new Map() };
  }

  async #find(split: Split, source: string): Promise<[number, number]> {
    let [first, count] = [0, 0];
    for (let index = 0; index < split.settings.selection.count; index++) {
      if ((await this.#datasets.row(split, index)).row.source === source) count++;
      else if (count > 0) break;
      else first++;
    }
    if (count === 0) throw new RollpoolError("INVALID_INPUT", `No row has the source ${JSON.stringify(source)}.`);
    return [first, count];
  }
}

function remembered<T>(known: Map<string, Promise<T>>, key: string, make: () => Promise<T>): Promise<T> {
  const found = known.get(key);
  if (found) return found;
  const made = make();
  known.set(key, made);
  made.catch(() => known.delete(key));
  return made;
}
