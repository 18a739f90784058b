import { entryOf } from "../../core/maps.js";
import { chargeMicros, MICROS_PER_USD, paidCallsOf } from "../../cost/charge.js";
import type { PaidCall, Prices } from "../../records/price.js";
import type { Summary } from "../../records/summary.js";
import { ExactSum } from "./numbers.js";

/** A sum of charges, which is unknown if any of them is. */
class Bill {
  readonly #micros = new ExactSum();
  #isKnown = true;

  add(micros: number | null): void {
    if (micros === null) this.#isKnown = false;
    else this.#micros.add(micros);
  }

  /** While a price is unknown, having paid for nothing yet must not read as being free. */
  usd(hasEveryPrice: boolean): number | null {
    const micros = this.#micros.value;
    return this.#isKnown && (hasEveryPrice || micros > 0) ? micros / MICROS_PER_USD : null;
  }
}

/** What a run has cost in dollars: in all, for each source and for each role. */
export class CostTally {
  readonly #prices: Prices | null;
  readonly #hasEveryPrice: boolean;
  readonly #total = new Bill();
  readonly #discarded = new Bill();
  readonly #sources = new Map<string, Bill>();
  readonly #roles = new Map<string, Bill>();

  /** `prices` is null for a run of release 0.1.0, all of whose costs are unknown. */
  constructor(prices: Prices | null) {
    this.#prices = prices;
    this.#hasEveryPrice = prices !== null && !Object.values(prices).includes(null);
  }

  add(summary: Summary): void {
    if (this.#prices === null) return;
    for (const call of paidCallsOf(summary, this.#prices)) this.addCall(call, summary.source);
  }

  addCall(call: PaidCall, source: string | null): void {
    if (this.#prices === null) return;
    const micros = chargeMicros(call, this.#prices);
    this.#total.add(micros);
    if (call.discarded) this.#discarded.add(micros);
    billOf(this.#roles, call.role).add(micros);
    if (source !== null) billOf(this.#sources, source).add(micros);
  }

  get total(): number | null {
    return this.#total.usd(this.#hasEveryPrice);
  }

  /** The part of the total that bought replies which no result holds. */
  get discarded(): number | null {
    return this.#discarded.usd(this.#hasEveryPrice);
  }

  ofSource(source: string): number | null {
    return billOf(this.#sources, source).usd(this.#hasEveryPrice);
  }

  byRole(): Record<string, number | null> {
    const tariffs = Object.entries(this.#prices ?? {});
    return Object.fromEntries(tariffs.map(([role, tariff]) => [role, billOf(this.#roles, role).usd(tariff !== null)]));
  }
}

function billOf(bills: Map<string, Bill>, name: string): Bill {
  return entryOf(bills, name, () => new Bill());
}
