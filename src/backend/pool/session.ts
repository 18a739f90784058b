import { type ErrorRecord, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import type { Session, SessionCommand, SessionReply } from "../../records/session.js";

interface Waiting {
  command: string;
  resolve(reply: SessionReply): void;
  reject(error: RollpoolError): void;
}

/** The pool's side of a session. Its place on a worker is a request that is answered only when the session ends. */
export class PoolSession implements Session {
  ended: RollpoolError | undefined;
  /** The first is with the worker, once there is one. */
  readonly #waiting: Waiting[] = [];
  #write: ((command: string) => void) | undefined;
  #cancel: () => void = () => {};
  #gone: Promise<void> = Promise.resolve();

  follow(request: Promise<unknown>, cancel: () => void): void {
    this.#cancel = cancel;
    this.#gone = request.then(undefined, (error) => this.#end(error));
  }

  placed(write: (command: string) => void): void {
    this.#write = write;
    this.#sendNext();
  }

  send(command: SessionCommand): Promise<SessionReply> {
    return new Promise((resolve, reject) => {
      if (this.ended) throw this.ended;
      if (this.#waiting.push({ command: JSON.stringify(command), resolve, reject }) === 1) this.#sendNext();
    });
  }

  answered(text: string): void {
    const reply: SessionReply | { error: ErrorRecord } = JSON.parse(text);
    const waiting = this.#waiting.shift();
    if ("error" in reply) waiting?.reject(fromErrorRecord(reply.error));
    else waiting?.resolve(reply);
    this.#sendNext();
  }

  #sendNext(): void {
    const next = this.#waiting[0];
    if (next) this.#write?.(next.command);
  }

  close(): Promise<void> {
    this.#end(new RollpoolError("CLOSED", "The session is closed."));
    this.#cancel();
    return this.#gone;
  }

  #end(reason: RollpoolError): void {
    this.ended ??= reason;
    for (const { reject } of this.#waiting.splice(0)) reject(this.ended);
  }
}
