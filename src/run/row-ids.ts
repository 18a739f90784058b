import { ROWS_PER_PAGE } from "../records/selection.js";

type ExampleId = string | number;

/** The `example_id` of each selected row. Pages stay JSON until they are looked at, since few ever are. */
export class RowIds {
  readonly #pages: (string | ExampleId[])[];

  constructor(pages: readonly string[]) {
    this.#pages = [...pages];
  }

  at(position: number): ExampleId | undefined {
    const index = Math.floor(position / ROWS_PER_PAGE);
    const page = this.#pages[index] ?? [];
    const ids: ExampleId[] = typeof page === "string" ? JSON.parse(page) : page;
    this.#pages[index] = ids;
    return ids[position % ROWS_PER_PAGE];
  }
}
