import { type ErrorRecord, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import type { Session, SessionCommand, SessionReply } from "../../records/session.js";

/** The job that keeps a session open on one worker. */
export interface SessionJob {
  /** Rejects when the job ends: its worker has died, or has cleaned up after `cancel`. */
  ending: Promise<unknown>;
  cancel(): void;
  /** Whether the job's worker is waiting for the session to leave, in order to be recycled. */
  shouldMove(): boolean;
}

interface PendingCommand {
  startsEpisode: boolean;
  json: string;
  resolve(reply: SessionReply): void;
  reject(error: RollpoolError): void;
}

type Placement =
  { state: "waiting" } | { state: "placed"; write(json: string): void; hasSentCommand: boolean } | { state: "leaving" };

/**
 * The pool's side of a session. An episode stays on one worker. If that worker is being recycled, the session's next
 * reset ends its job there and submits a new one, which the trainer notices only as a slower reset.
 */
export class PoolSession implements Session {
  ended: RollpoolError | undefined;
  readonly #submitJob: (session: PoolSession) => SessionJob;
  /** Only the first of these is sent to the worker, and it stays here until it is answered. */
  readonly #commands: PendingCommand[] = [];
  #placement: Placement = { state: "waiting" };
  #job: SessionJob | undefined;
  #jobEnded: Promise<unknown> = Promise.resolve();

  constructor(submitJob: (session: PoolSession) => SessionJob) {
    this.#submitJob = submitJob;
    this.#startJob();
  }

  send(command: SessionCommand): Promise<SessionReply> {
    return new Promise((resolve, reject) => {
      if (this.ended) throw this.ended;
      this.#commands.push({ startsEpisode: command.op === "reset", json: JSON.stringify(command), resolve, reject });
      if (this.#commands.length === 1) this.#sendNext();
    });
  }

  async close(): Promise<void> {
    this.#end(new RollpoolError("CLOSED", "The session is closed."));
    this.#job?.cancel();
    await this.#jobEnded;
  }

  /** The pool calls this when the session's job has been sent to a worker. */
  placed(write: (json: string) => void): void {
    this.#placement = { state: "placed", write, hasSentCommand: false };
    this.#sendNext();
  }

  /** The pool calls this with the worker's reply to the first pending command. */
  answered(json: string): void {
    const reply: SessionReply | { error: ErrorRecord } = JSON.parse(json);
    const command = this.#commands.shift();
    if ("error" in reply) command?.reject(fromErrorRecord(reply.error));
    else command?.resolve(reply);
    this.#sendNext();
  }

  #startJob(): void {
    this.#placement = { state: "waiting" };
    this.#job = this.#submitJob(this);
    this.#jobEnded = this.#job.ending.catch((reason: RollpoolError) => {
      if (this.#placement.state === "leaving" && !this.ended) this.#startJob();
      else this.#end(reason);
    });
  }

  #sendNext(): void {
    const [command] = this.#commands;
    const placement = this.#placement;
    if (!command || placement.state !== "placed") return;
    // A session uses each worker at least once, or a memory limit that every worker passes would move it for ever.
    if (command.startsEpisode && placement.hasSentCommand && this.#job?.shouldMove()) {
      this.#placement = { state: "leaving" };
      this.#job.cancel();
      return;
    }
    placement.hasSentCommand = true;
    placement.write(command.json);
  }

  #end(reason: RollpoolError): void {
    this.ended ??= reason;
    for (const { reject } of this.#commands.splice(0)) reject(this.ended);
  }
}
