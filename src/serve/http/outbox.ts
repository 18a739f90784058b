import type { WebSocket } from "ws";

const FULL_BYTES = 2 ** 23;

/** Sends on a socket. While its peer is not reading, nothing more is read from that peer, or started for it. */
export class Outbox {
  readonly #socket: WebSocket;
  readonly #onFull: (full: boolean) => void;
  #full = false;

  constructor(socket: WebSocket, onFull: (full: boolean) => void = () => {}) {
    this.#socket = socket;
    this.#onFull = onFull;
  }

  send(data: Buffer | string): void {
    this.#socket.send(data, this.#update);
    this.#update();
  }

  readonly #update = (): void => {
    // A full outbox must drain to a quarter before it resumes, so that it does not pause again at each message.
    const threshold = this.#full ? FULL_BYTES / 4 : FULL_BYTES;
    const full = this.#socket.bufferedAmount > threshold;
    if (full === this.#full) return;
    this.#full = full;
    if (full) this.#socket.pause();
    else this.#socket.resume();
    this.#onFull(full);
  };
}
