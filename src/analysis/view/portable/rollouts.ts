import type { RunHeader } from "../../../records/metadata.js";
import type { StoredResult } from "../../../records/result.js";
import { type Columns, groupAndIndexOf } from "./columns.js";
import { matchIn, patternOf, rowOf } from "./excerpts.js";
import { SELECTION, select, wholeIn } from "./select.js";
import { type GroupView, type Place, Refusal, type RolloutAnswers, type Slice } from "./shapes.js";

export const PAGE_SIZE = 50;
export const TIMELINE_SIZE = 250;
export const SIDE_BY_SIDE = 16;
/** No answer takes much longer than this, so the server stays responsive and a search can be dropped at any time. */
export const TURN_MS = 250;

/** Where a run's rollouts are kept. */
export interface Shelf {
  readonly columns: Columns;
  /** How many there are, if they are kept in row order, so that the first can be listed without reading the rest. */
  readonly orderedCount: number | undefined;
  /** Fills the columns until `enough` says so, or to the end. May throw `StillReading`. */
  load(enough?: () => boolean): void;
  /** Without token ids. */
  read(position: number): StoredResult;
  /** A quick look at the result's JSON, which errs towards yes. */
  mayHold(position: number, escaped: RegExp): boolean;
}

type Answering = { [Route in keyof RolloutAnswers]: (params: URLSearchParams) => RolloutAnswers[Route] };

/** Answers the page's questions about one run's rollouts. */
export class Rollouts implements Answering {
  readonly #shelf: Shelf;
  readonly #header: RunHeader;
  readonly #absence: string;
  #selected: { key: string; positions: Uint32Array } | undefined;

  /** `absence` says why a rollout may not be there. */
  constructor(shelf: Shelf, header: RunHeader, absence: string) {
    this.#shelf = shelf;
    this.#header = header;
    this.#absence = absence;
  }

  rollouts(params: URLSearchParams): RolloutAnswers["rollouts"] {
    return this.#slice(params, PAGE_SIZE, params.get("search"), rowOf);
  }

  timeline(params: URLSearchParams): RolloutAnswers["timeline"] {
    return this.#slice(params, TIMELINE_SIZE, null, (place, { timing, error }) => ({
      ...timing,
      place,
      failed: error !== null,
    }));
  }

  rollout(params: URLSearchParams): GroupView {
    const place = params.get("rollout") ?? "";
    const [group = -1, index] = groupAndIndexOf(place) ?? [];
    const { columns } = this.#shelf;
    return this.#members(group, `rollout ${place}`, (all) => all.filter((at) => columns.index.at(at) === index));
  }

  group(params: URLSearchParams): GroupView {
    const [group, first] = [wholeIn(params, "group"), wholeIn(params, "member")];
    return this.#members(group, `group ${group}`, (all) => all.slice(first, first + SIDE_BY_SIDE));
  }

  #members(group: number, subject: string, pick: (positions: number[]) => number[]): GroupView {
    const { columns, orderedCount } = this.#shelf;
    // The members of a group made from a caller's inputs may lie anywhere.
    const adjacent = orderedCount !== undefined && this.#header.method === "evaluate";
    this.#shelf.load(() => adjacent && columns.group.at(columns.length - 1) > group);
    const all = columns.where((at) => columns.group.at(at) === group);
    const rollouts = pick(all).map((at) => this.#shelf.read(at));
    if (rollouts.length === 0) throw new Refusal(404, `There is no ${subject} here. ${this.#absence}`.trim());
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
    search: string | null,
    toItem: (place: Place, result: StoredResult, match?: string) => Item,
  ): Slice<Item> {
    const shelf = this.#shelf;
    const from = wholeIn(params, "from");
    const positions = this.#select(params);
    if (!positions) shelf.load(() => shelf.columns.length >= from + size);
    const find = search ? { plain: patternOf(search), escaped: patternOf(JSON.stringify(search).slice(1, -1)) } : null;
    const stopAt = find ? performance.now() + TURN_MS : Number.POSITIVE_INFINITY;
    const items: Item[] = [];
    let rank = from;
    for (; items.length < size && performance.now() < stopAt; rank++) {
      if (!positions && rank === shelf.columns.length) shelf.load(() => shelf.columns.length > rank);
      const at = positions ? positions[rank] : rank;
      if (at === undefined || at >= shelf.columns.length) break;
      if (find && !shelf.mayHold(at, find.escaped)) continue;
      const result = shelf.read(at);
      const match = find ? matchIn(result, find.plain) : undefined;
      if (!find || match !== undefined) items.push(toItem(shelf.columns.placeOf(at), result, match));
    }
    const total = positions?.length ?? shelf.orderedCount ?? 0;
    return { items, total, next: rank < total ? rank : null };
  }

  /** Undefined when the shelf's own order is the answer. */
  #select(params: URLSearchParams): Uint32Array | undefined {
    const { columns, orderedCount } = this.#shelf;
    const given = SELECTION.map((name) => params.get(name));
    if (orderedCount !== undefined) {
      if (given.every((value) => value === null)) return undefined;
      this.#shelf.load();
    }
    const key = JSON.stringify([columns.length, given]);
    if (this.#selected?.key !== key)
      this.#selected = { key, positions: select(params, columns, this.#header.pass_threshold) };
    return this.#selected.positions;
  }
}
