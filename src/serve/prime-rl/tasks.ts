import { RollpoolError } from "../../core/errors.js";
import type { Backend } from "../../records/backend.js";
import type { DatasetRow } from "../../records/input.js";
import type { Selection } from "../../records/selection.js";
import { CallScope } from "../../run/call-scope.js";
import { callOptionsSchema } from "../../run/options.js";
import { qualifiedId } from "../../run/row-matcher.js";
import { heldInMemory, type SelectedRows, type SelectedSource, selectRows } from "../../run/selected-rows.js";
import type { RunRequest, TasksRequest } from "./requests.js";

/** Where workers find a task's row. */
export interface FoundTask {
  selection: Selection;
  source: SelectedSource;
}

/** Lists the rows of each split as tasks, and finds the row that a task names. */
export class Tasks {
  readonly #backend: Backend;
  readonly #splits = new Map<Selection["split"], Promise<SelectedRows>>();

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** One page of tasks, with the size of the whole split. No prompt or answer is in it. */
  async list({ split, offset }: TasksRequest): Promise<{ count: number; tasks: object[] }> {
    const rows = await this.#rowsOf(split);
    const { count } = rows;
    if (offset >= count) return { count, tasks: [] };
    const page = await this.#withScope((scope) => {
      const call = scope.open({ selection: heldInMemory(rows.selection) });
      return scope.ask((requestId) => this.#backend.getRows(requestId, call, offset));
    });
    const listed: DatasetRow[] = JSON.parse(page);
    const tasks = listed.map(({ example_id, source }, index) => {
      const row = offset + index;
      const id = qualifiedId({ source, example_id });
      // Keys must be unique, and a dataset may repeat both an id and a row.
      const key = `${split}/${row}/${rows.hashOf(row)}`;
      return { id, key, split, row, source, input_hash: rows.hashOf(row) };
    });
    return { count, tasks };
  }

  /** Throws if the row is not the one that was listed, or if a trainer asks for one that is kept for evaluation. */
  async find({ task_data, client }: RunRequest): Promise<FoundTask> {
    const { split, row, input_hash } = task_data;
    const rows = await this.#rowsOf(split);
    if (row >= rows.count || rows.hashOf(row) !== input_hash) {
      throw new RollpoolError(
        "DATASET_MISMATCH",
        `Row ${row} of this host's "${split}" split is not that task. The taskset was loaded from another environment, or its rows have changed since.`,
      );
    }
    const source = rows.sourceOf(row);
    // An environment with one dataset has it under both names, and its selection is then of the training split.
    if (client.type === "train" && (source.held_out || rows.selection.split === "eval")) {
      const what = source.held_out ? `The source "${source.name}" is held out` : 'The task is of the "eval" split';
      throw new RollpoolError("HOST_REFUSED", `${what}, so it cannot be trained on. Use the split "train".`);
    }
    return { selection: heldInMemory(rows.selection), source };
  }

  #rowsOf(split: Selection["split"]): Promise<SelectedRows> {
    const known = this.#splits.get(split);
    if (known) return known;
    const rows = this.#withScope((scope) => selectRows(scope, { split }, 1));
    this.#splits.set(split, rows);
    // The next request tries again, since a download may have failed only once.
    rows.catch(() => this.#splits.delete(split));
    return rows;
  }

  async #withScope<T>(work: (scope: CallScope) => Promise<T>): Promise<T> {
    const scope = new CallScope(this.#backend, callOptionsSchema.parse({}), "none");
    try {
      return await work(scope);
    } finally {
      await scope.end();
    }
  }
}
