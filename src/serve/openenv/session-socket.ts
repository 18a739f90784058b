import type { WebSocket } from "ws";
import { RollpoolError } from "../../core/errors.js";
import { Outbox } from "../http/outbox.js";
import type { Sessions, Slot } from "./sessions.js";

/** How one kind of socket reads requests and writes answers. */
export interface Dialect {
  /** Resolves to undefined if the client is leaving. Never rejects. */
  answer(text: string, slot: Slot): Promise<object | undefined>;
  /** The last frame of a socket that has no session. */
  refusal(thrown: unknown): object;
}

/**
 * A client that reopens at once may be quicker than its own close, which takes several turns of the loop. So the wait
 * for a slot is counted in looks: one timer could run out while the loop was blocked.
 */
const LOOKS = 15;
const LOOK_EVERY_MS = 20;
/** Clients send before they read, and would miss a refusal on a socket that had already closed. */
const LINGER_MS = 5000;
const MAX_WAITING = 64;

type Life =
  { state: "waiting" | "refused"; timer: NodeJS.Timeout } | { state: "open"; slot: Slot } | { state: "closed" };

/** A socket that owns a session, or is attached to one. Each request gets one answer, in order. */
export class SessionSocket {
  readonly #socket: WebSocket;
  readonly #outbox: Outbox;
  readonly #sessions: Sessions;
  readonly #dialect: Dialect;
  readonly #attachTo: string | null;
  readonly #waiting: string[] = [];
  #life: Life = { state: "closed" };

  constructor(socket: WebSocket, sessions: Sessions, dialect: Dialect, attachTo: string | null) {
    this.#socket = socket;
    this.#outbox = new Outbox(socket);
    this.#sessions = sessions;
    this.#dialect = dialect;
    this.#attachTo = attachTo;
    socket.on("message", (data: Buffer) => this.#receive(data.toString()));
    socket.on("close", () => this.#leave());
    this.#awaitSlot(attachTo === null ? LOOKS : 0);
  }

  #awaitSlot(looks: number): void {
    if (looks === 0 || !this.#sessions.isFull) this.#enter();
    else this.#life = { state: "waiting", timer: setTimeout(() => this.#awaitSlot(looks - 1), LOOK_EVERY_MS) };
  }

  #enter(): void {
    try {
      const slot = this.#attachTo === null ? this.#sessions.open() : this.#sessions.get(this.#attachTo);
      if (slot.onEnded) throw new RollpoolError("SESSION_ERROR", "That session already has a socket.");
      slot.onEnded = (reason) => this.#refuse(reason);
      this.#life = { state: "open", slot };
      if (this.#waiting.length > 0) void this.#work(slot);
    } catch (thrown) {
      this.#refuse(thrown);
    }
  }

  #refuse(thrown: unknown): void {
    this.#leave();
    this.#outbox.send(JSON.stringify(this.#dialect.refusal(thrown)));
    this.#life = {
      state: "refused",
      timer: setTimeout(() => this.#socket.close(), this.#waiting.length > 0 ? 0 : LINGER_MS),
    };
  }

  #receive(text: string): void {
    const life = this.#life;
    if (life.state === "refused" || life.state === "closed") this.#socket.close();
    else if (this.#waiting.push(text) > MAX_WAITING)
      this.#refuse(
        new RollpoolError("LIMIT_EXCEEDED", `Over ${MAX_WAITING} requests are waiting. Read each answer first.`),
      );
    else if (life.state === "open" && this.#waiting.length === 1) void this.#work(life.slot);
  }

  async #work(slot: Slot): Promise<void> {
    for (let text = this.#waiting[0]; text !== undefined; text = this.#waiting[0]) {
      slot.player.touch();
      const answer = await this.#dialect.answer(text, slot);
      if (this.#life.state !== "open") return;
      if (answer === undefined) {
        this.#leave();
        this.#socket.close();
        return;
      }
      this.#outbox.send(JSON.stringify(answer));
      this.#waiting.shift();
    }
  }

  #leave(): void {
    const life = this.#life;
    this.#life = { state: "closed" };
    if ("timer" in life) clearTimeout(life.timer);
    if (life.state !== "open") return;
    life.slot.onEnded = undefined;
    if (this.#attachTo === null || life.slot.closing) this.#sessions.close(life.slot);
  }
}
