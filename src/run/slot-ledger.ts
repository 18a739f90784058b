import type { SlotNeed, SlotRequest } from "../records/slots.js";

/** A limit that a group's slots count against. */
export interface SlotSource {
  hasFreeSlot(): boolean;
  takeOne(): void;
  release(count: number): void;
}

/** The slots of one group in flight. */
interface Holding {
  readonly sources: readonly SlotSource[];
  readonly size: number;
  held: number;
  /** How many slots the group should hold. */
  due: number;
  /** The attempt that last asked for slots. The first attempt has no need to ask. */
  attempt: number;
  requests: { has: number; answer(held: number): void }[];
}

/**
 * Keeps track of the slots that each group of a call holds. A group always keeps at least one. So the groups in flight
 * are bounded as rollouts are, and a group that starts over can finish even if no other slot ever comes free.
 */
export class SlotLedger {
  readonly #holdings = new Map<number, Holding>();
  /** The groups that have asked for their slots again and lack some. They get free slots before any new group does. */
  readonly #short = new Set<Holding>();
  readonly #keptSlots: number;
  #givenBack = 0;
  /** Is called when groups in flight have given slots back. */
  onFreed: (() => void) | undefined;

  /** `keptSlots` is how many slots a group keeps until it is closed. */
  constructor(keptSlots = 1) {
    this.#keptSlots = keptSlots;
  }

  /** How many rollouts of the groups in flight hold no slot. */
  get givenBack(): number {
    return this.#givenBack;
  }

  /** Takes over `size` slots of each source, which the group has already acquired. Returns how to release the rest. */
  open(group: number, size: number, sources: readonly SlotSource[]): () => void {
    const holding: Holding = { sources, size, held: size, due: size, attempt: 1, requests: [] };
    this.#holdings.set(group, holding);
    return () => this.#close(group, holding);
  }

  /** What an earlier attempt says is ignored, since a later one may be using those slots. */
  reduce(needs: readonly SlotNeed[]): void {
    for (const { group, attempt, needs: unfinished } of needs) {
      const holding = this.#holdings.get(group);
      if (holding?.attempt !== attempt) continue;
      holding.due = Math.min(holding.due, Math.max(unfinished, this.#keptSlots));
      if (holding.held > holding.due) this.#lowerTo(holding, holding.due);
    }
    this.#refill();
    this.onFreed?.();
  }

  /** Resolves to the number of slots that the group holds, once that is more than the request has. */
  request({ group, attempt, needs, has }: SlotRequest): Promise<number> {
    const holding = this.#holdings.get(group);
    // A lone `runGroup` runs under no limit.
    if (!holding) return Promise.resolve(needs);
    if (has === 0) {
      holding.attempt = attempt;
      holding.due = holding.size;
    }
    return new Promise((answer) => {
      holding.requests.push({ has, answer });
      this.#short.add(holding);
      this.#refill();
    });
  }

  #close(group: number, holding: Holding): void {
    if (this.#holdings.get(group) === holding) this.#holdings.delete(group);
    this.#short.delete(holding);
    this.#lowerTo(holding, 0);
    this.#givenBack -= holding.size;
    // Only an attempt that was given up can still be waiting. It may finish, and its answer will be dropped.
    for (const { answer } of holding.requests) answer(holding.size);
    this.#refill();
  }

  #lowerTo(holding: Holding, held: number): void {
    const freed = holding.held - held;
    holding.held = held;
    this.#givenBack += freed;
    for (const source of holding.sources) source.release(freed);
  }

  #refill(): void {
    for (const holding of this.#short) {
      while (holding.held < holding.due && holding.sources.every((source) => source.hasFreeSlot())) {
        for (const source of holding.sources) source.takeOne();
        holding.held++;
        this.#givenBack--;
      }
      const { held, requests } = holding;
      holding.requests = requests.filter(({ has }) => has >= held);
      for (const { has, answer } of requests) {
        if (has < held) answer(held);
      }
      if (held >= holding.due) this.#short.delete(holding);
    }
  }
}
