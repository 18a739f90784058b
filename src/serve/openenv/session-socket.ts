import type { WebSocket } from "ws";
import { RollpoolError } from "../../core/errors.js";
import { Outbox } from "../http/outbox.js";
import type { HostedSession, Sessions } from "./sessions.js";

/** How one kind of socket reads requests and writes answers. */
export interface SocketFormat {
  /** Resolves to undefined if the client is leaving. Never rejects. */
  answer(text: string, session: HostedSession): Promise<object | undefined>;
  /** Makes the last frame of a socket that has no session. */
  refusal(thrown: unknown): object;
}

/**
 * A client that reconnects at once may overtake its own close, which takes several turns of the event loop. So a full
 * host checks for room several times before it refuses. A single timer could run out while the loop was blocked.
 */
const ROOM_CHECKS = 15;
const ROOM_CHECK_INTERVAL_MS = 20;
/** Clients send before they read, and would miss a refusal on a socket that had already closed. */
const LINGER_MS = 5000;
const MAX_WAITING = 64;

type Lifecycle =
  | { state: "waiting" | "refused"; timer: NodeJS.Timeout }
  | { state: "open"; session: HostedSession }
  | { state: "closed" };

/** A socket that owns a session, or is attached to one. Each request gets one answer, in order. */
export class SessionSocket {
  readonly #socket: WebSocket;
  readonly #outbox: Outbox;
  readonly #sessions: Sessions;
  readonly #format: SocketFormat;
  readonly #attachTo: string | null;
  /** The unanswered requests. The first is the one being answered. */
  readonly #requests: string[] = [];
  #lifecycle: Lifecycle = { state: "closed" };

  constructor(socket: WebSocket, sessions: Sessions, format: SocketFormat, attachTo: string | null) {
    this.#socket = socket;
    this.#outbox = new Outbox(socket);
    this.#sessions = sessions;
    this.#format = format;
    this.#attachTo = attachTo;
    socket.on("message", (data: Buffer) => this.#receive(data.toString()));
    socket.on("close", () => this.#detach());
    this.#awaitRoom(attachTo === null ? ROOM_CHECKS : 0);
  }

  #awaitRoom(checksLeft: number): void {
    if (checksLeft === 0 || !this.#sessions.isFull) {
      this.#attach();
      return;
    }
    const timer = setTimeout(() => this.#awaitRoom(checksLeft - 1), ROOM_CHECK_INTERVAL_MS);
    this.#lifecycle = { state: "waiting", timer };
  }

  #attach(): void {
    try {
      const session = this.#attachTo === null ? this.#sessions.open() : this.#sessions.get(this.#attachTo);
      if (session.onEnded) throw new RollpoolError("SESSION_ERROR", "That session already has a socket.");
      session.onEnded = (reason) => this.#refuse(reason);
      this.#lifecycle = { state: "open", session };
      if (this.#requests.length > 0) void this.#answerRequests(session);
    } catch (thrown) {
      this.#refuse(thrown);
    }
  }

  #refuse(thrown: unknown): void {
    this.#detach();
    this.#outbox.send(JSON.stringify(this.#format.refusal(thrown)));
    const lingerMs = this.#requests.length > 0 ? 0 : LINGER_MS;
    this.#lifecycle = { state: "refused", timer: setTimeout(() => this.#socket.close(), lingerMs) };
  }

  #receive(text: string): void {
    const lifecycle = this.#lifecycle;
    if (lifecycle.state === "refused" || lifecycle.state === "closed") {
      this.#socket.close();
      return;
    }
    this.#requests.push(text);
    if (this.#requests.length > MAX_WAITING) {
      const message = `Over ${MAX_WAITING} requests are waiting. Read each answer first.`;
      this.#refuse(new RollpoolError("LIMIT_EXCEEDED", message));
    } else if (lifecycle.state === "open" && this.#requests.length === 1) {
      void this.#answerRequests(lifecycle.session);
    }
  }

  async #answerRequests(session: HostedSession): Promise<void> {
    for (let text = this.#requests[0]; text !== undefined; text = this.#requests[0]) {
      session.player.touch();
      const answer = await this.#format.answer(text, session);
      if (this.#lifecycle.state !== "open") return;
      if (answer === undefined) {
        this.#detach();
        this.#socket.close();
        return;
      }
      this.#outbox.send(JSON.stringify(answer));
      this.#requests.shift();
    }
  }

  #detach(): void {
    const lifecycle = this.#lifecycle;
    this.#lifecycle = { state: "closed" };
    if ("timer" in lifecycle) clearTimeout(lifecycle.timer);
    if (lifecycle.state !== "open") return;
    lifecycle.session.onEnded = undefined;
    if (this.#attachTo === null || lifecycle.session.closesWithSocket) this.#sessions.close(lifecycle.session);
  }
}
