import { cancelled } from "../core/errors.js";
import { resultsOf } from "../records/group-block.js";
import type { Metadata } from "../records/metadata.js";
import type { RolloutGroup } from "../records/result.js";
import { Spool } from "../store/spool.js";
import type { Consumer } from "./run.js";

/** The groups of one evaluation. Nothing runs until it is iterated, or its `metadata` is read. */
export interface RolloutStream extends AsyncIterable<RolloutGroup> {
  /** Resolves once every group has run. Rejects if the run fails, or if the loop is left before that. */
  readonly metadata: Promise<Metadata>;
}

/** Starts the run. `open` gives the consumer once the groups are counted; `left` aborts when the loop is left. */
type StartRun = (open: (groups: number, order: "row" | "finish") => Consumer, left: AbortSignal) => Promise<Metadata>;

export class GroupStream implements RolloutStream {
  readonly #start: StartRun;
  readonly #left = new AbortController();
  #metadata: Promise<Metadata> | undefined;
  #iterator: AsyncGenerator<RolloutGroup> | undefined;
  #spool = new Spool(0);
  #next = 0;
  #total: number | undefined;
  #running = true;
  #wakeReader: (() => void) | undefined;
  readonly #waitingLanes: (() => void)[] = [];

  constructor(start: StartRun) {
    this.#start = start;
  }

  get metadata(): Promise<Metadata> {
    if (this.#metadata) return this.#metadata;
    const ended = (): void => {
      this.#running = false;
      this.#wakeReader?.();
    };
    const left = this.#left.signal;
    this.#metadata = left.aborted
      ? Promise.reject(left.reason)
      : this.#start((groups, order) => this.#consumer(groups, order), left);
    this.#metadata.then(ended, ended);
    return this.#metadata;
  }

  #consumer(groups: number, order: "row" | "finish"): Consumer {
    const spool = new Spool(groups);
    this.#spool = spool;
    this.#total = groups;
    let arrivals = 0;
    return {
      add: (group, block) => {
        spool.put(order === "row" ? group : arrivals++, block);
        if (spool.has(this.#next)) this.#wakeReader?.();
      },
      // A straggler holds nothing up: only a reader that leaves ready groups unread slows the run down.
      behind: (width) => {
        if (!this.#iterator || spool.size < width || !spool.has(this.#next)) return undefined;
        // Each group read lets one more start, so the pool also works while a long backlog is read.
        return new Promise((resolve) => this.#waitingLanes.push(resolve));
      },
    };
  }

  [Symbol.asyncIterator](): AsyncIterator<RolloutGroup> {
    this.#iterator ??= this.#groups();
    const groups = this.#iterator;
    return {
      next: () => groups.next(),
      // A generator skips its `finally` if it has not begun, and puts it off while it waits for a group.
      return: () => this.#leave().then(() => groups.return(undefined)),
    };
  }

  async #leave(): Promise<void> {
    if (this.#total === undefined || this.#next < this.#total)
      this.#left.abort(cancelled("the loop over its stream was left"));
    await this.#metadata?.catch(() => {});
    this.#spool.close();
  }

  async *#groups(): AsyncGenerator<RolloutGroup> {
    const { metadata } = this;
    try {
      for (;;) {
        const block = this.#spool.take(this.#next);
        if (block) {
          this.#next++;
          for (const wake of this.#waitingLanes.splice(0)) wake();
          const rollouts = resultsOf(block);
          yield { group_id: rollouts[0]?.group_id ?? "", rollouts };
        } else if (this.#running) await new Promise<void>((resolve) => (this.#wakeReader = resolve));
        else return void (await metadata);
      }
    } finally {
      await this.#leave();
    }
  }
}
