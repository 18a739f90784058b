import { RollpoolError, readDifferently } from "../core/errors.js";
import type { Limits } from "../core/limits.js";
import type { Call } from "../records/call.js";
import type { CheckedRow } from "../records/input.js";
import {
  type DescribeRequest,
  type Description,
  ROWS_PER_PAGE,
  type Selection,
  type SelectionRequest,
} from "../records/selection.js";
import { checkDatasetRow, type Described, describeSelection, type HeldRows, holdRows } from "./describe.js";
import { ForwardReader } from "./reader.js";
import { type BuildWatch, type DatasetBuilder, RowSource } from "./source.js";

type Selecting = Pick<Call, "id"> & { settings: Pick<Call["settings"], "selection"> };

const KEPT_SELECTIONS = 4;

/** Promises by key: the newest few are kept, and a rejected one is forgotten. */
class Recent<T> {
  readonly #promises = new Map<string, Promise<T>>();

  get(key: string, make: () => Promise<T>): Promise<T> {
    const known = this.#promises.get(key);
    if (known) return known;
    const made = make();
    this.#promises.set(key, made);
    made.catch(() => this.#promises.delete(key));
    for (const oldest of [...this.#promises.keys()].slice(0, -KEPT_SELECTIONS)) this.#promises.delete(oldest);
    return made;
  }
}

/** One worker's own copy of an environment's datasets. Nothing is built until it is asked for. */
export class Datasets {
  readonly #sources: Partial<Record<Selection["split"], RowSource>>;
  readonly #limits: Limits;
  readonly #grouped: boolean;
  readonly #watch: BuildWatch;
  readonly #described = new Recent<Described>();
  readonly #held = new Recent<HeldRows>();
  readonly #views = new Map<string, Promise<HeldRows> | ForwardReader>();

  constructor(
    builders: { dataset?: DatasetBuilder<unknown>; evalDataset?: DatasetBuilder<unknown>; sources?: unknown },
    limits: Limits,
    watch: BuildWatch,
  ) {
    const { dataset, evalDataset } = builders;
    this.#sources = { train: dataset && new RowSource(dataset), eval: evalDataset && new RowSource(evalDataset) };
    this.#limits = limits;
    this.#grouped = builders.sources !== undefined;
    this.#watch = watch;
  }

  async buildAll(): Promise<void> {
    for (const source of Object.values(this.#sources)) await source?.array();
  }

  async describe({ selection: asked, offset }: DescribeRequest): Promise<Description> {
    const request: SelectionRequest = { ...asked, split: this.#sources[asked.split] ? asked.split : "train" };
    const source = this.#source(request.split);
    const { selection, fingerprint, pages, held } = await this.#described.get(JSON.stringify(request), () =>
      this.#watch(() => describeSelection(source, request, this.#limits, this.#grouped), true),
    );
    if (held) void this.#held.get(keyOf(selection), async () => held);
    const page = pages[offset / ROWS_PER_PAGE];
    return { selection, fingerprint, hashes: page?.hashes.toString("hex") ?? "", sources: page?.sources ?? "[]" };
  }

  /** The row at a position of a call's selection. */
  async row(call: Selecting, position: number): Promise<CheckedRow> {
    const view = this.#views.get(call.id) ?? this.#openView(call);
    let row: unknown;
    let index = position;
    if (view instanceof ForwardReader) row = await this.#watch(() => view.get(position), false);
    else {
      const { rows, indices } = await view;
      row = rows[position];
      index = indices?.[position] ?? position;
    }
    if (row === undefined) throw readDifferently();
    return checkDatasetRow(row, index, this.#limits);
  }

  #openView({ id, settings: { selection } }: Selecting): Promise<HeldRows> | ForwardReader {
    if (!selection) throw new RollpoolError("PROTOCOL_ERROR", "A row was asked for by number, with no selection.");
    const source = this.#source(selection.split);
    const hold = (): Promise<HeldRows> => this.#watch(() => holdRows(source, selection), true);
    const view = selection.held ? this.#held.get(keyOf(selection), hold) : new ForwardReader(source);
    this.#views.set(id, view);
    return view;
  }

  #source(split: Selection["split"]): RowSource {
    const source = this.#sources[split];
    if (source) return source;
    const wayOut = this.#sources.eval ? 'Use the split "eval".' : "Give it a dataset, or pass inputs to generate().";
    throw new RollpoolError(
      "DATASET_EMPTY",
      `The environment has no ${this.#sources.eval ? "training " : ""}dataset. ${wayOut}`,
    );
  }

  release(callId: string): void {
    const view = this.#views.get(callId);
    this.#views.delete(callId);
    if (view instanceof ForwardReader) void view.close();
  }

  close(): void {
    for (const callId of [...this.#views.keys()]) this.release(callId);
  }
}

function keyOf({ split, shuffle_seed, count, total }: Selection): string {
  return JSON.stringify([split, shuffle_seed, count, total]);
}
