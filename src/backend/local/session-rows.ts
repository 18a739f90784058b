import { RollpoolError } from "../../core/errors.js";
import type { Datasets } from "../../dataset/datasets.js";
import type { CheckedRow } from "../../records/input.js";
import type { Selection } from "../../records/selection.js";

/** The rows of one source. An `EnvGroup` keeps them next to each other. */
interface RowRange {
  first: number;
  count: number;
}

interface Split {
  id: string;
  settings: { selection: Selection };
  /** The range of each source that has been asked for. */
  sources: Map<string, Promise<RowRange>>;
}

/** Finds the dataset's rows for sessions, which have no selection of their own. */
export class SessionRows {
  readonly #datasets: Datasets;
  readonly #splits = new Map<string, Promise<Split>>();

  constructor(datasets: Datasets) {
    this.#datasets = datasets;
  }

  /** The index wraps around, so that any whole number names a row. */
  async get(name: Selection["split"], index: number, source: string | undefined): Promise<CheckedRow> {
    const split = await remembered(this.#splits, name, () => this.#describe(name));
    const { first, count } =
      source === undefined
        ? { first: 0, count: split.settings.selection.count }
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

  async #find(split: Split, source: string): Promise<RowRange> {
    let first = 0;
    let count = 0;
    for (let index = 0; index < split.settings.selection.count; index++) {
      const { row } = await this.#datasets.row(split, index);
      if (row.source === source) count++;
      else if (count > 0) break;
      else first++;
    }
    if (count === 0) throw new RollpoolError("INVALID_INPUT", `No row has the source ${JSON.stringify(source)}.`);
    return { first, count };
  }
}

/** Makes the value for a key only once. A failure is forgotten, so that the next request tries again. */
function remembered<T>(known: Map<string, Promise<T>>, key: string, make: () => Promise<T>): Promise<T> {
  const found = known.get(key);
  if (found) return found;
  const made = make();
  known.set(key, made);
  made.catch(() => known.delete(key));
  return made;
}
