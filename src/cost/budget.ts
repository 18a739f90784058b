// Keeps a run near its cost limit by holding groups back. No group is cancelled, so all that was paid for is kept.
import { RollpoolError } from "../core/errors.js";
import { option, words } from "../core/wording.js";
import type { PaidCall, Prices } from "../records/price.js";
import { POLICY, type Summary } from "../records/summary.js";
import { chargeMicros, isFree, MICROS_PER_USD, paidCallsOf } from "./charge.js";
import { dollars } from "./dollars.js";

/**
 * Cheap groups finish first, so early costs understate later ones. After n groups that cost something, a rollout in
 * flight is expected to cost `1 + CAUTION / n` times as much as the dearest so far.
 */
const CAUTION = 4;

const LIMIT = option("maxCostUsd");

export class Budget {
  readonly #maxUsd: number;
  readonly #prices: Prices;
  readonly #isAllFree: boolean;
  #spentMicros = 0;
  /** The highest cost a rollout, averaged within each group. */
  #dearestRolloutMicros = 0;
  /** What each group that was interrupted had spent. It is part of `#spentMicros` until that group is recorded. */
  readonly #prepaidMicros = new Map<number, number>();
  #paidGroups = 0;
  /** Groups that cost nothing although they neither failed nor used the reply cache. */
  #freeGroups = 0;
  #groupsInFlight = 0;
  #rolloutsInFlight = 0;
  /** The first model that made a call whose cost is unknown. */
  #uncountedRole: string | undefined;
  #hasRefused = false;
  readonly #waiting: (() => void)[] = [];

  /** Throws if a price is unknown. */
  constructor(maxUsd: number, prices: Prices) {
    for (const [role, tariff] of Object.entries(prices)) {
      if (tariff === null) throw unknownPrice(role);
    }
    this.#maxUsd = maxUsd;
    this.#prices = prices;
    this.#isAllFree = Object.values(prices).every((tariff) => tariff !== null && isFree(tariff));
  }

  /** Waits until a group of this size may start. Resolves to false if none ever will. */
  async reserve(size: number): Promise<boolean> {
    while (!this.#isSpent && !this.#hasRoom(size)) {
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
    if (this.#isSpent) {
      this.#hasRefused = true;
      return false;
    }
    this.#groupsInFlight++;
    this.#rolloutsInFlight += size;
    return true;
  }

  /** Ends a reservation. What the group cost must have been recorded first. */
  release(size: number): void {
    this.#groupsInFlight--;
    this.#rolloutsInFlight -= size;
    for (const wake of this.#waiting.splice(0)) wake();
  }

  /** Counts the model calls that a group made before the run was interrupted. */
  prepay(group: number, calls: readonly PaidCall[]): void {
    const micros = this.#charge(calls);
    this.#prepaidMicros.set(group, micros);
    this.#spentMicros += micros;
  }

  /** The group has finished, and its record, which comes next, lists the calls that were prepaid. */
  refund(group: number): void {
    this.#spentMicros -= this.#prepaidMicros.get(group) ?? 0;
    this.#prepaidMicros.delete(group);
  }

  #charge(calls: readonly PaidCall[]): number {
    let micros = 0;
    for (const call of calls) {
      const charge = chargeMicros(call, this.#prices);
      if (charge === null) this.#uncountedRole ??= call.role;
      else micros += charge;
    }
    return micros;
  }

  /** Counts what a group cost, whether it has just finished or was saved before a resume. */
  record(group: readonly Summary[]): void {
    const micros = this.#charge(group.flatMap((summary) => paidCallsOf(summary, this.#prices)));
    if (micros > 0) {
      this.#spentMicros += micros;
      this.#paidGroups++;
      this.#dearestRolloutMicros = Math.max(this.#dearestRolloutMicros, micros / group.length);
    } else if (group.every(({ error_code, cache_hits }) => error_code === null && !cache_hits)) {
      this.#freeGroups++;
    }
  }

  /** Throws if a group was left out. A run whose last group crosses the limit has nothing left to stop. */
  throwIfRefused(): void {
    if (!this.#hasRefused) return;
    if (this.#uncountedRole !== undefined) throw uncountedCall(this.#uncountedRole);
    const spent = dollars(this.#spentMicros / MICROS_PER_USD);
    throw new RollpoolError(
      "COST_LIMIT_REACHED",
      words`The run has cost ${spent}, and its limit is ${dollars(this.#maxUsd)}. To go on, resume it with a higher ${LIMIT}, which counts what is already spent.`,
    );
  }

  get #isSpent(): boolean {
    return this.#uncountedRole !== undefined || this.#spentMicros / MICROS_PER_USD >= this.#maxUsd;
  }

  #hasRoom(size: number): boolean {
    if (this.#groupsInFlight === 0 || this.#isAllFree) return true;
    // Nothing is known yet of what a group costs, so only those that were free let more than one run at a time.
    if (this.#paidGroups === 0) return this.#groupsInFlight <= this.#freeGroups;
    const rolloutMicros = this.#dearestRolloutMicros * (1 + CAUTION / this.#paidGroups);
    const expectedMicros = this.#spentMicros + (this.#rolloutsInFlight + size) * rolloutMicros;
    return expectedMicros / MICROS_PER_USD <= this.#maxUsd;
  }
}

function nameOf(role: string): string {
  return role === POLICY ? "the policy" : `the model "${role}"`;
}

function unknownPrice(role: string): RollpoolError {
  const where = role === POLICY ? option("price") : words`its "price" in ${option("models")}`;
  return new RollpoolError(
    "INVALID_OPTIONS",
    words`${LIMIT} needs the price of every model, and that of ${nameOf(role)} is unknown. Set ${where} in dollars a million tokens, such as {"input": 2, "output": 8}, or to zeros if the model is free.`,
  );
}

function uncountedCall(role: string): RollpoolError {
  return new RollpoolError(
    "COST_UNKNOWN",
    words`A call to ${nameOf(role)} has no known cost, because its server reported no usage or the call named another model. So the run cannot keep to a limit. To go on, resume it without ${LIMIT}.`,
  );
}
