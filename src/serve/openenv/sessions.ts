import { randomUUID } from "node:crypto";
import { RollpoolError } from "../../core/errors.js";
import type { Host } from "../core/host.js";
import { Player } from "./player.js";

/** One client's place on the host. It holds a slot from its creation to its end. */
export interface Slot {
  readonly id: string;
  readonly player: Player;
  /** Told when the host ends it. Set while a socket is attached. */
  onEnded: ((reason: RollpoolError) => void) | undefined;
  /** Asked to close while a socket was attached. */
  closing: boolean;
}

/** The host's sessions: how many there may be, and how long one may be idle. */
export class Sessions {
  readonly #host: Host;
  readonly #slots = new Map<string, Slot>();
  readonly #timer: NodeJS.Timeout;

  constructor(host: Host) {
    this.#host = host;
    this.#timer = setInterval(() => this.#reap(), Math.min(5000, host.settings.sessionIdleMs / 4)).unref();
  }

  get size(): number {
    return this.#slots.size;
  }

  get isFull(): boolean {
    return this.#slots.size >= this.#host.settings.maxSessions;
  }

  /** What OpenEnv sends beside `CAPACITY_REACHED`. */
  get capacity(): { active_sessions: number; max_sessions: number } {
    return { active_sessions: this.size, max_sessions: this.#host.settings.maxSessions };
  }

  open(): Slot {
    if (this.#host.draining) throw new RollpoolError("HOST_UNAVAILABLE", "The host is shutting down.");
    if (this.isFull)
      throw new RollpoolError("CAPACITY_REACHED", `All ${this.size} sessions are in use (the host's maxSessions).`);
    const slot = { id: randomUUID(), player: new Player(this.#host), onEnded: undefined, closing: false };
    this.#slots.set(slot.id, slot);
    return slot;
  }

  get(id: string): Slot {
    const slot = this.#slots.get(id);
    if (!slot)
      throw new RollpoolError(
        "SESSION_LOST",
        "There is no such session: it was closed, was idle for too long, or the host restarted.",
      );
    return slot;
  }

  /** The slot is free at once. Clean-up goes on in its worker. */
  close(slot: Slot): void {
    this.#slots.delete(slot.id);
    slot.player.close();
  }

  /** For a request that starts no episode, and so is answered by a full host too. */
  spectator(): Player {
    return new Player(this.#host);
  }

  /** For the stateless routes, whose episodes last one request. */
  async borrow<T>(use: (player: Player) => Promise<T>): Promise<T> {
    const slot = this.open();
    try {
      return await use(slot.player);
    } finally {
      this.close(slot);
    }
  }

  /** Whether an episode is being played right now. One that has been left alone does not hold a shutdown up. */
  isBusy(): boolean {
    for (const { player } of this.#slots.values()) if (player.isPlaying && player.idleMs < ACTIVE_MS) return true;
    return false;
  }

  stop(): void {
    clearInterval(this.#timer);
    for (const slot of this.#slots.values()) this.close(slot);
  }

  #reap(): void {
    const { sessionIdleMs } = this.#host.settings;
    for (const slot of this.#slots.values()) {
      if (slot.player.idleMs <= sessionIdleMs) continue;
      this.close(slot);
      slot.onEnded?.(
        new RollpoolError("SESSION_LOST", `The session was closed after ${sessionIdleMs / 1000} s without a request.`),
      );
    }
  }
}

const ACTIVE_MS = 10_000;
