import type { SlotSource } from "../../run/slot-ledger.js";

export interface QueuedRequest {
  /** The slots that it needs to start, and from then on those that it holds. */
  rollouts: number;
  start(): void;
}

/** One client's part of a `FairQueue`. */
export class ClientQueue {
  readonly waiting = new Set<QueuedRequest>();
  /** How many of the client's rollouts are in flight. */
  running = 0;
  /** Nothing is started for a paused client. */
  paused = false;
}

/**
 * Shares a number of rollouts in flight among clients. A free slot goes to the client that has the fewest. A client
 * under its equal share starts even when no slot is free, so that clients who came first, or who stall, hold nobody up.
 */
export class FairQueue {
  readonly #capacity: number;
  /** The clients that have a request waiting or running. */
  readonly #activeClients = new Set<ClientQueue>();
  #running = 0;
  #stopped = false;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** How many rollouts are in flight. */
  get running(): number {
    return this.#running;
  }

  /** How many requests have yet to start. */
  get waiting(): number {
    return [...this.#activeClients].reduce((sum, client) => sum + client.waiting.size, 0);
  }

  add(client: ClientQueue, request: QueuedRequest): void {
    client.waiting.add(request);
    this.#activeClients.add(client);
    this.startWaiting();
  }

  /** Takes out a request that has finished, or that is no longer wanted. */
  remove(client: ClientQueue, request: QueuedRequest): void {
    const wasWaiting = client.waiting.delete(request);
    if (!wasWaiting) this.#count(client, -request.rollouts);
    if (client.running === 0 && client.waiting.size === 0) this.#activeClients.delete(client);
    this.startWaiting();
  }

  /** Lets a running request change how many slots it holds. Nothing starts in those it frees until `startWaiting`. */
  slotsOf(client: ClientQueue, request: QueuedRequest): SlotSource {
    const change = (by: number): void => {
      request.rollouts += by;
      this.#count(client, by);
    };
    return {
      hasFreeSlot: () => this.#running < this.#capacity || client.running + 1 <= this.#equalShare,
      takeOne: () => change(1),
      release: (count) => change(-count),
    };
  }

  #count(client: ClientQueue, rollouts: number): void {
    client.running += rollouts;
    this.#running += rollouts;
  }

  get #equalShare(): number {
    return this.#capacity / this.#activeClients.size;
  }

  /** From now on, no request is started. */
  stop(): void {
    this.#stopped = true;
  }

  /** Starts every waiting request that there is room for. */
  startWaiting(): void {
    while (!this.#stopped) {
      const next = this.#chooseNext();
      if (!next) return;
      const { client, request } = next;
      client.waiting.delete(request);
      this.#count(client, request.rollouts);
      request.start();
    }
  }

  #chooseNext(): Choice | undefined {
    const equalShare = this.#equalShare;
    let leastBusy: Choice | undefined;
    for (const client of this.#activeClients) {
      if (client.paused) continue;
      const [request] = client.waiting;
      if (!request) continue;
      if (client.running === 0 || client.running + request.rollouts <= equalShare) return { client, request };
      if (!leastBusy || client.running < leastBusy.client.running) leastBusy = { client, request };
    }
    if (leastBusy && this.#running + leastBusy.request.rollouts <= this.#capacity) return leastBusy;
    return undefined;
  }
}

interface Choice {
  client: ClientQueue;
  request: QueuedRequest;
}
