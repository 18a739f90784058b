import { RollpoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import type { RowSource } from "../dataset/source.js";
import { shuffledIndices } from "../records/identity.js";
import { idOf } from "../records/input.js";
import type { Filter, Select } from "./schema.js";

/** Says whether a row is in a filter, and remembers which of its entries have matched nothing. */
class Matcher {
  readonly unused: Set<string>;
  readonly #wanted: Set<string>;
  readonly #ranges: [name: string, from: number, to: number][];

  constructor({ ids, idx, tasks }: Filter) {
    const single = idx.filter((one) => typeof one === "number");
    this.#wanted = new Set([
      ...ids.map((id) => `id ${id}`),
      ...single.map((at) => `idx ${at}`),
      ...tasks.map((task) => `task ${task}`),
    ]);
    this.#ranges = idx
      .filter((one) => typeof one === "string")
      .map((range) => {
        const [from, to] = range.split(":");
        return [`idx ${range}`, Number(from), to ? Number(to) : Number.POSITIVE_INFINITY];
      });
    this.unused = new Set([...this.#wanted, ...this.#ranges.map(([name]) => name)]);
  }

  has(row: Record<string, unknown>, index: number): boolean {
    const hits = [`id ${row.example_id}`, `idx ${index}`, `task ${row.task}`].filter((key) => this.#wanted.has(key));
    for (const [name, from, to] of this.#ranges) {
      if (from <= index && index < to) hits.push(name);
    }
    for (const key of hits) this.unused.delete(key);
    return hits.length > 0;
  }
}

interface Matchers {
  include: Matcher | undefined;
  exclude: Matcher | undefined;
}

const MAX_NAMED = 10;

/** Includes, excludes, shuffles, skips and limits, in that order. A row keeps the id that it has in its own dataset. */
export async function selectTasks(rows: RowSource, select: Select, name: string): Promise<unknown[]> {
  const { seed, shuffle = seed !== undefined, skip = 0, limit = Number.POSITIVE_INFINITY } = select;
  const end = skip + limit;
  const matchers = {
    include: select.include && new Matcher(select.include),
    exclude: select.exclude && new Matcher(select.exclude),
  };
  const places = shuffle ? await shuffledPlaces(matchingRows(rows, matchers), end, seed ?? 0) : undefined;
  const chosen: unknown[] = [];
  let seen = 0;
  for await (const row of matchingRows(rows, matchers)) {
    const place = places ? places.get(seen) : seen;
    if (place !== undefined && place >= skip && place < end) chosen[place - skip] = row;
    seen++;
    // While an entry of a filter has matched nothing, reading goes on: only the end shows that it is mistyped.
    const allMatched = !matchers.include?.unused.size && !matchers.exclude?.unused.size;
    if (seen >= end && !shuffle && allMatched) break;
  }
  const refuse = (why: string): RollpoolError => new RollpoolError("INVALID_PLAN", `sources.${name}.select${why}.`);
  for (const [key, matcher] of Object.entries(matchers)) {
    const unused = [...(matcher?.unused ?? [])].slice(0, MAX_NAMED);
    if (unused.length > 0) throw refuse(`.${key} names what its dataset has not got: ${unused.join(", ")}`);
  }
  if (chosen.length === 0) throw refuse(` leaves no task: ${seen} match, and ${skip} are skipped`);
  return chosen;
}

async function* matchingRows(rows: RowSource, { include, exclude }: Matchers): AsyncGenerator<unknown> {
  let index = -1;
  for await (const given of rows) {
    index++;
    if (!isObject(given)) {
      // This is passed on, so that the check of rows refuses it in its own words.
      yield given;
      continue;
    }
    const row = { ...given, example_id: idOf(given, index) };
    // Both filters see every row, so that each knows which of its entries have matched.
    const included = include?.has(row, index) ?? true;
    const excluded = exclude?.has(row, index) ?? false;
    if (included && !excluded) yield row;
  }
}

/** Maps the position of a row to its place in the shuffle, for the first `count` places. */
async function shuffledPlaces(rows: AsyncIterable<unknown>, count: number, seed: number): Promise<Map<number, number>> {
  let total = 0;
  for await (const _ of rows) total++;
  const order = shuffledIndices(total, Math.min(total, count), seed);
  return new Map(Array.from(order, (position, place) => [position, place]));
}
