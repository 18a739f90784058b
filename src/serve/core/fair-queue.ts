export interface Ticket {
  /** In rollouts. */
  size: number;
  start(): void;
}

/** One client's place in the queue. */
export class Lane {
  readonly waiting = new Set<Ticket>();
  running = 0;
  /** While it is not reading its results. */
  paused = false;
}

/**
 * Shares a number of rollouts in flight among clients. A free slot goes to whoever has the fewest. A client under its
 * equal share starts even when none is free, so that those who came first, or who stall, hold nobody up.
 */
export class FairQueue {
  readonly #capacity: number;
  /** Those with anything waiting or running. */
  readonly #active = new Set<Lane>();
  #running = 0;
  #stopped = false;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get running(): number {
    return this.#running;
  }

  get waiting(): number {
    return [...this.#active].reduce((sum, lane) => sum + lane.waiting.size, 0);
  }

  add(lane: Lane, ticket: Ticket): void {
    lane.waiting.add(ticket);
    this.#active.add(lane);
    this.pump();
  }

  /** For a ticket that has finished, or that is no longer wanted. */
  remove(lane: Lane, ticket: Ticket): void {
    if (!lane.waiting.delete(ticket)) {
      lane.running -= ticket.size;
      this.#running -= ticket.size;
    }
    if (lane.running + lane.waiting.size === 0) this.#active.delete(lane);
    this.pump();
  }

  /** Starts nothing more. */
  stop(): void {
    this.#stopped = true;
  }

  pump(): void {
    while (!this.#stopped) {
      const next = this.#next();
      const [ticket] = next?.waiting ?? [];
      if (!next || !ticket) return;
      next.waiting.delete(ticket);
      next.running += ticket.size;
      this.#running += ticket.size;
      ticket.start();
    }
  }

  #next(): Lane | undefined {
    let fewest: { lane: Lane; size: number } | undefined;
    for (const lane of this.#active) {
      const [ticket] = lane.paused ? [] : lane.waiting;
      if (!ticket) continue;
      if (lane.running === 0 || lane.running + ticket.size <= this.#capacity / this.#active.size) return lane;
      if (!fewest || lane.running < fewest.lane.running) fewest = { lane, size: ticket.size };
    }
    return fewest && this.#running + fewest.size <= this.#capacity ? fewest.lane : undefined;
  }
}
