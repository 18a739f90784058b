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
  #nextToRead = 0;
  #totalGroups: number | undefined;
  #isRunning = true;
  #wakeReader: (() => void) | undefined;
  readonly #waitingLanes: (() => void)[] = [];

  constructor(start: StartRun) {
    this.#start = start;
  }

  get metadata(): Promise<Metadata> {
    if (this.#metadata) return this.#metadata;
    const ended = (): void => {
      this.#isRunning = false;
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
    this.#totalGroups = groups;
    let arrivals = 0;
    return {
      add: (group, block) => {
        spool.put(order === "row" ? group : arrivals, block);
        arrivals++;
        if (spool.has(this.#nextToRead)) this.#wakeReader?.();
      },
      // A straggler holds nothing up: only a reader that leaves ready groups unread slows the run down.
      backpressure: (maxGroupsInFlight) => {
        if (!this.#iterator || spool.size < maxGroupsInFlight || !spool.has(this.#nextToRead)) return undefined;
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
    const hasReadAll = this.#totalGroups !== undefined && this.#nextToRead >= this.#totalGroups;
    if (!hasReadAll) this.#left.abort(cancelled("the loop over its stream was left"));
    await this.#metadata?.catch(() => {});
    this.#spool.close();
  }

  async *#groups(): AsyncGenerator<RolloutGroup> {
    const { metadata } = this;
    try {
      for (;;) {
        const block = this.#spool.take(this.#nextToRead);
        if (block) {
          this.#nextToRead++;
          for (const wake of this.#waitingLanes.splice(0)) wake();
          const rollouts = resultsOf(block);
          yield { group_id: rollouts[0]?.group_id ?? "", rollouts };
        } else if (this.#isRunning) {
          await new Promise<void>((resolve) => {
            this.#wakeReader = resolve;
          });
        } else {
          // A run that failed throws here, after its finished groups have been read.
          await metadata;
          return;
        }
      }
    } finally {
      await this.#leave();
    }
  }
}
