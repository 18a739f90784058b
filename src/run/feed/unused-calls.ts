import { toDiscardedCall } from "../../cost/charge.js";
import { summariesOf } from "../../records/group-block.js";
import type { PaidCall } from "../../records/price.js";
import type { ReplyUpdate } from "../../records/saved-replies.js";
import type { Spending } from "../../records/summary.js";

interface StartedGroup {
  source: string | null;
  /** The calls that it has told of while it ran. They stand for its results if it is cancelled. */
  callsSoFar: PaidCall[];
  results: Spending[] | undefined;
  hasEnded: boolean;
}

/** Remembers what each group has paid for until it is in a batch, so that a record can count those that reach none. */
export class UnusedCalls<Attempt> {
  readonly #groups = new Map<number, StartedGroup & { attempt: Attempt }>();

  start(group: number, attempt: Attempt, source: string | null): void {
    this.#groups.set(group, { attempt, source, callsSoFar: [], results: undefined, hasEnded: false });
  }

  add(group: number, { added }: ReplyUpdate): void {
    for (const reply of added) this.#groups.get(group)?.callsSoFar.push(toDiscardedCall(reply));
  }

  /** A cancelled group has no block. */
  end(group: number, block: Buffer | undefined): void {
    const started = this.#groups.get(group);
    if (!started) return;
    started.hasEnded = true;
    started.results = block && summariesOf(block);
  }

  /** Forgets the groups of a batch, whose results hold their calls. */
  handOver(attempts: readonly Attempt[]): void {
    const used = new Set(attempts);
    for (const [group, { attempt }] of this.#groups) {
      if (used.has(attempt)) this.#groups.delete(group);
    }
  }

  /** Forgets the groups that have ended and are not wanted, and returns what they spent. Without `isWanted`, it takes every group. */
  take(isWanted?: (attempt: Attempt) => boolean): Spending[] {
    const taken: Spending[][] = [];
    for (const [group, started] of this.#groups) {
      if (isWanted && (!started.hasEnded || isWanted(started.attempt))) continue;
      this.#groups.delete(group);
      taken.push(started.results ?? [spendingOfCancelled(started)]);
    }
    return taken.flat();
  }
}

function spendingOfCancelled({ source, callsSoFar }: StartedGroup): Spending {
  return { source, token_usage: { policy: null, models: {} }, paid_calls: callsSoFar, error_code: null };
}
