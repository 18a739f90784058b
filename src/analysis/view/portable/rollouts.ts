import type { RunHeader } from "../../../records/metadata.js";
import type { StoredResult } from "../../../records/result.js";
import { type Columns, groupAndIndexOf } from "./columns.js";
import { rowOf } from "./excerpts.js";
import { SELECTION, select, wholeIn } from "./select.js";
import { type GroupView, type Place, Refusal, type RolloutAnswers, type Slice } from "./shapes.js";
import { hasSieve, sieveOf } from "./sieve.js";

export const PAGE_SIZE = 50;
export const TIMELINE_SIZE = 250;
export const SIDE_BY_SIDE = 16;
/** No answer takes much longer than this, so the server stays responsive and a search can be dropped at any time. */
export const TURN_MS = 250;

/** Where a run's rollouts are kept. */
export interface RolloutSource {
  readonly columns: Columns;
  /** The number of rollouts, if they are kept in row order. The first can then be listed without reading the rest. */
  readonly orderedCount: number | undefined;
  /** Fills the columns until `enough` says so, or to the end. May throw `StillReading`. */
  load(enough?: () => boolean): void;
  /** Reads one result, without its token ids. */
  read(position: number): StoredResult;
  /** Looks for all the words in the result's JSON, without parsing it. It may wrongly say yes, but never wrongly says no. */
  mayHold(position: number, words: readonly RegExp[]): boolean;
  /** The value that a result which `read` gave has in the column of a breakdown. */
  valueIn(result: StoredResult, column: string): string | null;
}

type Answering = { [Route in keyof RolloutAnswers]: (params: URLSearchParams) => RolloutAnswers[Route] };

/** Answers the page's questions about one run's rollouts. */
export class Rollouts implements Answering {
  readonly #rolloutSource: RolloutSource;
  readonly #header: RunHeader;
  readonly #whyMissing: string;
  #selected: { key: string; positions: Uint32Array } | undefined;

  /** `whyMissing` says why a rollout may not be there. */
  constructor(rolloutSource: RolloutSource, header: RunHeader, whyMissing: string) {
    this.#rolloutSource = rolloutSource;
    this.#header = header;
    this.#whyMissing = whyMissing;
  }

  rollouts(params: URLSearchParams): RolloutAnswers["rollouts"] {
    return this.#slice(params, PAGE_SIZE, rowOf);
  }

  timeline(params: URLSearchParams): RolloutAnswers["timeline"] {
    return this.#slice(params, TIMELINE_SIZE, (place, { timing, error }) => ({
      worker_id: timing.worker_id,
      started_at: timing.started_at,
      total_ms: timing.total_ms,
      spans: timing.spans,
      place,
      failed: error !== null,
    }));
  }

  rollout(params: URLSearchParams): GroupView {
    const place = params.get("rollout") ?? "";
    const [group = -1, index] = groupAndIndexOf(place) ?? [];
    const { columns } = this.#rolloutSource;
    return this.#members(group, `rollout ${place}`, (all) => all.filter((at) => columns.index.at(at) === index));
  }

  group(params: URLSearchParams): GroupView {
    const group = wholeIn(params, "group");
    const first = wholeIn(params, "member");
    return this.#members(group, `group ${group}`, (all) => all.slice(first, first + SIDE_BY_SIDE));
  }

  #members(group: number, subject: string, pick: (positions: number[]) => number[]): GroupView {
    const { columns, orderedCount } = this.#rolloutSource;
    // The members of a group made from a caller's inputs may lie anywhere.
    const adjacent = orderedCount !== undefined && ["evaluate", "batches"].includes(this.#header.method);
    this.#rolloutSource.load(() => adjacent && columns.group.at(columns.length - 1) > group);
    const all = columns.where((at) => columns.group.at(at) === group);
    const rollouts = pick(all).map((at) => this.#rolloutSource.read(at));
    if (rollouts.length === 0) throw new Refusal(404, `There is no ${subject} here. ${this.#whyMissing}`.trim());
    const members = all.map((at) => ({
      place: columns.placeOf(at),
      reward: Number.isNaN(columns.reward.at(at)) ? null : columns.reward.at(at),
      failed: columns.error.at(at) !== null,
    }));
    return { members, rollouts };
  }

  #slice<Item>(
    params: URLSearchParams,
    size: number,
    toItem: (place: Place, result: StoredResult, match?: string) => Item,
  ): Slice<Item> {
    const rolloutSource = this.#rolloutSource;
    const from = wholeIn(params, "from");
    const positions = this.#select(params);
    if (!positions) rolloutSource.load(() => rolloutSource.columns.length >= from + size);
    const sieve = hasSieve(params) && sieveOf(params, (result, column) => rolloutSource.valueIn(result, column));
    const stopAt = sieve ? performance.now() + TURN_MS : Number.POSITIVE_INFINITY;
    const items: Item[] = [];
    let rank = from;
    for (; items.length < size && performance.now() < stopAt; rank++) {
      if (!positions && rank === rolloutSource.columns.length)
        rolloutSource.load(() => rolloutSource.columns.length > rank);
      const at = positions ? positions[rank] : rank;
      if (at === undefined || at >= rolloutSource.columns.length) break;
      if (sieve && sieve.words.length > 0 && !rolloutSource.mayHold(at, sieve.words)) continue;
      const result = rolloutSource.read(at);
      const passed = sieve ? sieve.test(result) : { match: undefined };
      if (passed) items.push(toItem(rolloutSource.columns.placeOf(at), result, passed.match));
    }
    const total = positions?.length ?? rolloutSource.orderedCount ?? 0;
    return { items, total, next: rank < total ? rank : null };
  }

  /** The positions to list, in order. Returns undefined if that is all of them, in the order that they are kept in. */
  #select(params: URLSearchParams): Uint32Array | undefined {
    const { columns, orderedCount } = this.#rolloutSource;
    const given = SELECTION.map((name) => params.get(name));
    if (orderedCount !== undefined) {
      if (given.every((value) => value === null)) return undefined;
      this.#rolloutSource.load();
    }
    const key = JSON.stringify([columns.length, given]);
    if (this.#selected?.key !== key) {
      this.#selected = { key, positions: select(params, columns, this.#header.pass_threshold) };
    }
    return this.#selected.positions;
  }
}
