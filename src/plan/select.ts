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
    for (const [name, from, to] of this.#ranges) if (from <= index && index < to) hits.push(name);
    for (const key of hits) this.unused.delete(key);
    return hits.length > 0;
  }
}

/** Includes, excludes, shuffles, skips and limits, in that order. A row keeps the id that it has in its own dataset. */
export async function selectTasks(rows: RowSource, select: Select, name: string): Promise<unknown[]> {
  const { seed, shuffle = seed !== undefined, skip = 0, limit = Number.POSITIVE_INFINITY } = select;
  const [include, exclude] = [select.include, select.exclude].map((filter) => filter && new Matcher(filter));
  async function* matching(): AsyncGenerator<unknown> {
    let index = -1;
    for await (const given of rows) {
      index++;
      const row = isObject(given) ? { ...given, example_id: idOf(given, index) } : undefined;
      // What is not a row is left for the row check to refuse.
      if (!row) yield given;
      else if (Number(include?.has(row, index) ?? true) > Number(exclude?.has(row, index) ?? false)) yield row;
    }
  }

  let places: Map<number, number> | undefined;
  if (shuffle) {
    let total = 0;
    for await (const _ of matching()) total++;
    const order = shuffledIndices(total, Math.min(total, skip + limit), seed ?? 0);
    places = new Map(Array.from(order, (index, place) => [index, place]));
  }
  const chosen: unknown[] = [];
  let seen = 0;
  for await (const row of matching()) {
    const place = places ? places.get(seen) : seen;
    if (place !== undefined && place >= skip && place < skip + limit) chosen[place - skip] = row;
    // A mistyped id shows only at the end.
    if (++seen >= skip + limit && !places && !include?.unused.size && !exclude?.unused.size) break;
  }
  const refuse = (why: string): RollpoolError => new RollpoolError("INVALID_PLAN", `sources.${name}.select${why}.`);
  for (const [key, matcher] of [
    ["include", include],
    ["exclude", exclude],
  ] as const)
    if (matcher?.unused.size)
      throw refuse(`.${key} names what its dataset has not got: ${[...matcher.unused].slice(0, 10).join(", ")}`);
  if (chosen.length === 0) throw refuse(` leaves no task: ${seen} match, and ${skip} are skipped`);
  return chosen;
}
