import type { Summary } from "../../../records/summary.js";
import type { Place } from "./shapes.js";

/** An environment may name any number of metrics. Only this many can be sorted by. */
export const MAX_METRIC_COLUMNS = 40;

type Numbers = Float64Array | Float32Array | Uint32Array | Uint8Array;

/** Numbers by position. One that was never set is `blank`. */
export class Column {
  readonly #make: new (
    length: number,
  ) => Numbers;
  readonly #blank: number;
  #values: Numbers;

  constructor(make: new (length: number) => Numbers, blank = 0) {
    this.#make = make;
    this.#blank = blank;
    this.#values = new make(0);
  }

  at(position: number): number {
    return this.#values[position] ?? this.#blank;
  }

  set(position: number, value: number | null | undefined): void {
    if (position >= this.#values.length) {
      const grown = new this.#make(Math.ceil(position * 1.5) + 64).fill(this.#blank);
      grown.set(this.#values);
      this.#values = grown;
    }
    this.#values[position] = value ?? this.#blank;
  }
}

/** Names by position. There are few different names, so each is stored once and referred to by a number. */
class Labels {
  readonly #codes = new Column(Uint32Array);
  readonly #names: (string | null)[] = [null];
  readonly #known = new Map<string | null, number>([[null, 0]]);

  at(position: number): string | null {
    return this.#names[this.#codes.at(position)] ?? null;
  }

  set(position: number, name: string | null): void {
    if (!this.#known.has(name)) {
      this.#known.set(name, this.#names.length);
      this.#names.push(name);
    }
    this.#codes.set(position, this.#known.get(name));
  }
}

export function groupAndIndexOf(idOrPlace: string): [group: number, index: number] | undefined {
  const found = /(?:^|-)(\d{1,9})-(\d{1,9})$/.exec(idOrPlace);
  return found ? [Number(found[1]), Number(found[2])] : undefined;
}

/** What sorting and filtering need of each rollout, in some tens of bytes, in the order of its file. */
export class Columns {
  length = 0;
  readonly group = new Column(Uint32Array);
  readonly index = new Column(Uint32Array);
  /** A feed comes back to its rows, so there this is the group, which keeps them in the order of training. */
  readonly row = new Column(Uint32Array);
  readonly batch = new Column(Float64Array, Number.NaN);
  readonly reward = new Column(Float64Array, Number.NaN);
  readonly tokens = new Column(Float32Array, Number.NaN);
  readonly time = new Column(Float32Array);
  readonly truncated = new Column(Uint8Array);
  /** This is 1 for a rollout whose group a resume has run again. */
  readonly replaced = new Column(Uint8Array);
  readonly source = new Labels();
  readonly stop = new Labels();
  readonly error = new Labels();
  readonly metrics = new Map<string, Column>();

  /** Adds a rollout, and returns its position. */
  add(summary: Summary): number {
    const at = this.length;
    this.length++;
    const [group, index] = groupAndIndexOf(summary.id) ?? [at, 0];
    this.group.set(at, group);
    this.index.set(at, index);
    this.row.set(at, summary.batch === undefined ? summary.row : group);
    if (summary.batch !== undefined) this.batch.set(at, summary.batch);
    this.reward.set(at, summary.reward);
    this.tokens.set(at, summary.token_usage.policy?.completion_tokens);
    const totalUs = summary.time_us.reduce((sum, part) => sum + part);
    this.time.set(at, totalUs);
    this.truncated.set(at, Number(summary.is_truncated));
    this.source.set(at, summary.source);
    this.stop.set(at, summary.stop_condition);
    this.error.set(at, summary.error_code);
    for (const name of Object.keys(summary.metrics)) {
      if (!this.metrics.has(name) && this.metrics.size < MAX_METRIC_COLUMNS) {
        this.metrics.set(name, new Column(Float64Array, Number.NaN));
      }
      this.metrics.get(name)?.set(at, summary.metrics[name]);
    }
    return at;
  }

  placeOf(position: number): Place {
    return `${this.group.at(position)}-${this.index.at(position)}`;
  }

  /** The positions that `keep` accepts, in the order of the file. */
  where(keep: (position: number) => boolean): number[] {
    const found: number[] = [];
    for (let at = 0; at < this.length; at++) {
      if (this.replaced.at(at) === 0 && keep(at)) found.push(at);
    }
    return found;
  }
}
