import { RollpoolError, readDifferently } from "../core/errors.js";
import type { Limits } from "../core/limits.js";
import type { Call } from "../records/call.js";
import type { CheckedRow } from "../records/input.js";
import {
  type DescribeRequest,
  type Description,
  type OnDescribeProgress,
  ROWS_PER_PAGE,
  type Selection,
  type SelectionRequest,
} from "../records/selection.js";
import { checkDatasetRow, type Described, describeSelection, type HeldRows, holdRows } from "./describe.js";
import { ForwardReader } from "./reader.js";
import { RecentRows } from "./recent-rows.js";
import { type BuildWatch, type DatasetBuilder, RowSource } from "./source.js";

/** What a dataset needs to know of a call: its id, and which rows it selected. */
type CallSelection = Pick<Call, "id"> & { settings: Pick<Call["settings"], "selection" | "repeats_rows"> };

const KEPT_SELECTIONS = 4;

/** Keeps the newest few promises by key. A rejected one is forgotten, so that the next caller tries again. */
class RecentPromises<T> {
  readonly #promises = new Map<string, Promise<T>>();

  get(key: string, make: () => Promise<T>): Promise<T> {
    const known = this.#promises.get(key);
    if (known) return known;
    const made = make();
    this.#promises.set(key, made);
    made.catch(() => this.#promises.delete(key));
    const oldKeys = [...this.#promises.keys()].slice(0, -KEPT_SELECTIONS);
    for (const oldKey of oldKeys) this.#promises.delete(oldKey);
    return made;
  }
}

/** One worker's own copy of an environment's datasets. Nothing is built until it is asked for. */
export class Datasets {
  readonly #sources: Partial<Record<Selection["split"], RowSource>>;
  readonly #limits: Limits;
  readonly #hasSources: boolean;
  readonly #watch: BuildWatch;
  readonly #described = new RecentPromises<Described>();
  readonly #held = new RecentPromises<HeldRows>();
  readonly #rowsByCall = new Map<string, Promise<HeldRows> | ForwardReader>();

  constructor(
    builders: { dataset?: DatasetBuilder<unknown>; evalDataset?: DatasetBuilder<unknown>; sources?: unknown },
    limits: Limits,
    watch: BuildWatch,
  ) {
    const { dataset, evalDataset } = builders;
    this.#sources = { train: dataset && new RowSource(dataset), eval: evalDataset && new RowSource(evalDataset) };
    this.#limits = limits;
    this.#hasSources = builders.sources !== undefined;
    this.#watch = watch;
  }

  async buildAll(): Promise<void> {
    for (const source of Object.values(this.#sources)) await source?.array();
  }

  /** Describes a selection, with the page of its rows' hashes that starts at `offset`. */
  async describe({ selection: asked, offset }: DescribeRequest, onProgress?: OnDescribeProgress): Promise<Description> {
    const request: SelectionRequest = { ...asked, split: this.#sources[asked.split] ? asked.split : "train" };
    const source = this.#source(request.split);
    const { selection, fingerprint, pages, longest, fileHashers, held } = await this.#described.get(
      JSON.stringify(request),
      () => this.#watch(() => describeSelection(source, request, this.#limits, this.#hasSources, onProgress), true),
    );
    if (held) void this.#held.get(keyOf(selection), async () => held);
    const page = pages[offset / ROWS_PER_PAGE];
    const hashes = page?.hashes.toString("hex") ?? "";
    const sources = page?.sources ?? "[]";
    const description = { selection, fingerprint, hashes, sources, longest, ...(page?.ids && { ids: page.ids }) };
    if (offset > 0 || fileHashers.size === 0) return description;
    // Rows are built once, but a rollout reads its task's files afresh. So each call hashes them again.
    const byTask = await this.#watch(async () => Array.from(fileHashers, ([name, hash]) => [name, hash()]), true);
    return { ...description, task_hashes: Object.fromEntries(byTask) };
  }

  /** The row at a position of a call's selection. */
  async row(call: CallSelection, position: number): Promise<CheckedRow> {
    const callRows = this.#rowsByCall.get(call.id) ?? this.#openRows(call);
    let row: unknown;
    let index = position;
    if (callRows instanceof ForwardReader) {
      row = await this.#watch(() => callRows.get(position), false);
    } else {
      const { rows, indices } = await callRows;
      row = rows[position];
      index = indices?.[position] ?? position;
    }
    if (row === undefined) throw readDifferently();
    return checkDatasetRow(row, index, this.#limits);
  }

  #openRows({ id, settings: { selection, repeats_rows } }: CallSelection): Promise<HeldRows> | ForwardReader {
    if (!selection) throw new RollpoolError("PROTOCOL_ERROR", "A row was asked for by number, with no selection.");
    const source = this.#source(selection.split);
    const hold = (): Promise<HeldRows> => this.#watch(() => holdRows(source, selection), true);
    const callRows = selection.held
      ? this.#held.get(keyOf(selection), hold)
      : new ForwardReader(source, repeats_rows ? new RecentRows() : undefined);
    this.#rowsByCall.set(id, callRows);
    return callRows;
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

  /** Lets go of what a call was reading, once that call has ended. */
  release(callId: string): void {
    const callRows = this.#rowsByCall.get(callId);
    this.#rowsByCall.delete(callId);
    if (callRows instanceof ForwardReader) void callRows.close();
  }

  close(): void {
    for (const callId of [...this.#rowsByCall.keys()]) this.release(callId);
  }
}

function keyOf({ split, shuffle_seed, count, total }: Selection): string {
  return JSON.stringify([split, shuffle_seed, count, total]);
}
