// Serves the env-server protocol of verifiers 0.4.0, by which prime-rl asks for episodes. See docs/prime-rl.md.
import { Abort } from "../../core/abort.js";
import { cancelled, RollpoolError, wrapError } from "../../core/errors.js";
import { option, wordingOf, words } from "../../core/wording.js";
import type { ClientBackend } from "../core/client-backend.js";
import type { Host, Protocol } from "../core/host.js";
import { type Answer, type Failure, failedEpisode, refusal, scoredEpisode, success } from "./answers.js";
import { Notices } from "./notices.js";
import { Player } from "./player.js";
import { type RunRequest, readRequest } from "./requests.js";
import type { RouterSocket } from "./socket.js";
import { Tasks } from "./tasks.js";
import { tracesOf } from "./traces.js";

/** The most bytes that the requests of all open runs may have together. */
const MAX_HELD_BYTES = 2 ** 28;

/** Who asked, and under which id. */
interface Sender {
  peer: Buffer;
  requestId: Buffer;
}

const shuttingDown = (): RollpoolError => new RollpoolError("HOST_UNAVAILABLE", "The host is shutting down.");

/** A peer waits for ever for a run's answer, so every path through here ends in one. */
export class PrimeRlProtocol implements Protocol {
  readonly #host: Host;
  readonly #socket: RouterSocket;
  /** ZeroMQ does not say when a peer comes or goes, so all peers are one client of the host. */
  readonly #backend: ClientBackend;
  readonly #tasks: Tasks;
  readonly #player: Player;
  readonly #notices: Notices;
  /** The open runs of each peer, by request id. */
  readonly #runs = new Map<string, Map<string, Abort>>();
  readonly #answering = new Set<Promise<void>>();
  #runCount = 0;
  #heldBytes = 0;

  constructor(host: Host, socket: RouterSocket) {
    this.#host = host;
    this.#socket = socket;
    this.#backend = host.newClientBackend();
    this.#tasks = new Tasks(this.#backend);
    this.#player = new Player(host, this.#backend, this.#tasks);
    this.#notices = new Notices(host);
    void this.#receive();
  }

  async #receive(): Promise<void> {
    for await (const [peer, requestId, ...frames] of this.#socket.messages()) {
      if (!peer || !requestId) continue;
      const answering = this.#answer({ peer, requestId }, frames).finally(() => this.#answering.delete(answering));
      this.#answering.add(answering);
    }
  }

  async #answer(sender: Sender, frames: readonly Buffer[]): Promise<void> {
    const answer = await this.#handle(sender, frames).catch((thrown) => {
      const error = wrapError(thrown, "INTERNAL", "The request failed");
      if (error.code !== "CANCELLED") this.#host.countRefusal(error.code);
      return refusal(error);
    });
    const { peer, requestId } = sender;
    const sent = await Promise.all(answer.map((parts) => this.#socket.send([peer, requestId, ...parts])));
    if (sent.includes(false)) this.#dropPeer(peer);
  }

  async #handle(sender: Sender, frames: readonly Buffer[]): Promise<Answer> {
    const request = readRequest(frames, this.#host);
    switch (request.method) {
      case "health":
        if (this.#host.draining) throw shuttingDown();
        if (this.#host.pool.health() === "unhealthy") throw new RollpoolError("NO_WORKERS", "No worker is running.");
        return success();
      case "tasks":
        return success(await this.#tasks.list(request.body));
      case "cancel": {
        const run = this.#runs.get(sender.peer.toString("hex"))?.get(request.body.request_id);
        run?.abort(cancelled());
        return success({ cancelled: run !== undefined });
      }
      case "run":
        return this.#run(sender, request.body, frames.at(-1)?.length ?? 0);
    }
  }

  async #run(sender: Sender, request: RunRequest, bytes: number): Promise<Answer> {
    const origin = { envId: this.#backend.info.env_id, task: request.task_data };
    const fail = (failure: Failure): Answer => {
      this.#notices.failure(failure.code, wordingOf(failure));
      return failedEpisode(origin, failure);
    };
    this.#notices.unusedSettings(request.client);
    try {
      const result = await this.#whileOpen(sender, bytes, (abort) => this.#player.play(request, abort));
      return result.error ? fail(result.error) : scoredEpisode(origin, tracesOf(result, request));
    } catch (thrown) {
      const error = wrapError(thrown, "INTERNAL", "The episode failed");
      if (error.code === "CANCELLED") throw error;
      this.#host.countRefusal(error.code);
      this.#notices.failure(error.code, wordingOf(error));
      // The stack would be of the host's own code.
      return failedEpisode(origin, { code: error.code, message: error.message });
    }
  }

  /** Counts a run as open while `work` lasts. It does so before it first waits, so a cancel that follows finds it. */
  async #whileOpen<T>({ peer, requestId }: Sender, bytes: number, work: (abort: Abort) => Promise<T>): Promise<T> {
    const peerName = peer.toString("hex");
    const id = requestId.toString();
    const runs = this.#runs.get(peerName) ?? new Map<string, Abort>();
    if (runs.has(id)) throw new RollpoolError("PROTOCOL_ERROR", "That request id is in use.");
    const heldBytes = bytes + requestId.length;
    this.#checkRoom(heldBytes);
    const abort = new Abort();
    this.#runs.set(peerName, runs.set(id, abort));
    this.#runCount++;
    this.#heldBytes += heldBytes;
    try {
      return await work(abort);
    } finally {
      this.#runCount--;
      this.#heldBytes -= heldBytes;
      runs.delete(id);
      if (runs.size === 0) this.#runs.delete(peerName);
    }
  }

  #checkRoom(bytes: number): void {
    if (this.#host.draining) throw shuttingDown();
    const { maxQueued, maxConcurrent } = this.#host.settings;
    if (this.#runCount >= maxQueued + maxConcurrent) {
      const message = words`${this.#runCount} episodes are already open. Ask for fewer at once, or raise ${option("maxQueued")}.`;
      throw new RollpoolError("LIMIT_EXCEEDED", message);
    }
    if (this.#runCount > 0 && this.#heldBytes + bytes > MAX_HELD_BYTES) {
      throw new RollpoolError("LIMIT_EXCEEDED", "The open requests are more than the host holds. Send fewer at once.");
    }
  }

  /** Nobody would get this peer's other episodes, so their model calls would be paid for in vain. */
  #dropPeer(peer: Buffer): void {
    const runs = this.#runs.get(peer.toString("hex"));
    if (!runs) return;
    this.#notices.peerLost();
    for (const run of runs.values()) run.abort(cancelled());
  }

  /** Fails the episodes that a drain did not let finish, and sends those answers before the socket closes. */
  async close(): Promise<void> {
    for (const runs of this.#runs.values()) {
      for (const run of runs.values()) run.abort(shuttingDown());
    }
    await this.#backend.close();
    await Promise.all(this.#answering);
    await this.#socket.close();
  }
}
