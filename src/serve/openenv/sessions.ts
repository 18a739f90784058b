import { randomUUID } from "node:crypto";
import { RollpoolError } from "../../core/errors.js";
import type { Host } from "../core/host.js";
import { EpisodePlayer } from "./player.js";

/** An episode counts as being played for this long after its last request. */
const ACTIVE_MS = 10_000;

/** One client's session on the host. It counts towards `maxSessions` from its creation to its end. */
export interface HostedSession {
  readonly id: string;
  readonly player: EpisodePlayer;
  /** Is called if the host ends the session. It is set only while a socket is attached. */
  onEnded: ((reason: RollpoolError) => void) | undefined;
  /** Whether a client asked to close the session while a socket was attached to it. */
  closesWithSocket: boolean;
}

/** The host's sessions: how many there may be, and how long one may be idle. */
export class Sessions {
  readonly #host: Host;
  readonly #sessions = new Map<string, HostedSession>();
  readonly #timer: NodeJS.Timeout;

  constructor(host: Host) {
    this.#host = host;
    this.#timer = setInterval(() => this.#closeIdleSessions(), Math.min(5000, host.settings.sessionIdleMs / 4)).unref();
  }

  get size(): number {
    return this.#sessions.size;
  }

  get isFull(): boolean {
    return this.#sessions.size >= this.#host.settings.maxSessions;
  }

  /** What OpenEnv sends beside `CAPACITY_REACHED`. */
  get capacity(): { active_sessions: number; max_sessions: number } {
    return { active_sessions: this.size, max_sessions: this.#host.settings.maxSessions };
  }

  open(): HostedSession {
    if (this.#host.draining) throw new RollpoolError("HOST_UNAVAILABLE", "The host is shutting down.");
    if (this.isFull) {
      throw new RollpoolError("CAPACITY_REACHED", `All ${this.size} sessions are in use (the host's maxSessions).`);
    }
    const session = {
      id: randomUUID(),
      player: new EpisodePlayer(this.#host),
      onEnded: undefined,
      closesWithSocket: false,
    };
    this.#sessions.set(session.id, session);
    return session;
  }

  get(id: string): HostedSession {
    const session = this.#sessions.get(id);
    if (!session) {
      throw new RollpoolError(
        "SESSION_LOST",
        "There is no such session: it was closed, was idle for too long, or the host restarted.",
      );
    }
    return session;
  }

  /** Makes room for another session at once, while the episode's clean-up goes on in its worker. */
  close(session: HostedSession): void {
    this.#sessions.delete(session.id);
    session.player.close();
  }

  /** Serves a request that starts no episode, which even a full host can answer. */
  playerWithoutSession(): EpisodePlayer {
    return new EpisodePlayer(this.#host);
  }

  /** Serves the stateless routes, whose episodes last for one request. */
  async withTemporarySession<T>(use: (player: EpisodePlayer) => Promise<T>): Promise<T> {
    const session = this.open();
    try {
      return await use(session.player);
    } finally {
      this.close(session);
    }
  }

  /** Whether an episode is being played right now. One that has been left alone does not hold a shutdown up. */
  isBusy(): boolean {
    return [...this.#sessions.values()].some(({ player }) => player.isPlaying && player.idleMs < ACTIVE_MS);
  }

  stop(): void {
    clearInterval(this.#timer);
    for (const session of this.#sessions.values()) this.close(session);
  }

  #closeIdleSessions(): void {
    const { sessionIdleMs } = this.#host.settings;
    for (const session of this.#sessions.values()) {
      if (session.player.idleMs <= sessionIdleMs) continue;
      this.close(session);
      session.onEnded?.(
        new RollpoolError("SESSION_LOST", `The session was closed after ${sessionIdleMs / 1000} s without a request.`),
      );
    }
  }
}
