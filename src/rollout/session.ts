import { RollpoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { groupSeed } from "../records/identity.js";
import { type CheckedRow, checkRow } from "../records/input.js";
import type { SessionCommand, SessionReply } from "../records/session.js";
import type { GroupScope } from "./group-scope.js";
import { noEpisode, SessionEpisode, type StepCommand } from "./session-episode.js";

type Reset = Extract<SessionCommand, { op: "reset" }>;

/** What a session needs from the back end that holds it. */
interface SessionBackend {
  limits: Limits;
  /** Finds the dataset's row that a reset asks for. */
  findRow(reset: Reset): Promise<CheckedRow>;
  scopeFor(row: CheckedRow): GroupScope;
  /** Counts the session as running for as long as `work` takes. The environment's code runs inside this. */
  whileRunning<T>(work: () => Promise<T>): Promise<T>;
}

/** A worker's side of a session: a series of episodes whose moves come from a trainer. */
export class LocalSession {
  readonly #backend: SessionBackend;
  #episode: SessionEpisode | undefined;
  #closeReason: RollpoolError | undefined;
  #latestReply: Promise<unknown> = Promise.resolve();

  constructor(backend: SessionBackend) {
    this.#backend = backend;
  }

  /** The caller must wait for one command's reply before it sends the next command. */
  handle(command: SessionCommand): Promise<SessionReply> {
    const reply = command.op === "reset" ? this.#reset(command) : this.#backend.whileRunning(() => this.#step(command));
    this.#latestReply = reply;
    return reply;
  }

  async close(reason: RollpoolError): Promise<void> {
    this.#closeReason = reason;
    this.#episode?.abort(reason);
    await this.#latestReply.catch(() => {});
    await this.#endEpisode();
  }

  async #endEpisode(): Promise<void> {
    const episode = this.#episode;
    this.#episode = undefined;
    await episode?.cleanUp();
  }

  async #reset(reset: Reset): Promise<SessionReply> {
    await this.#endEpisode();
    const found = await this.#rowFor(reset);
    if (this.#closeReason) throw this.#closeReason;
    const { row, hash } = found;
    const scope = this.#backend.scopeFor(found);
    if (scope.spec.agent) {
      throw new RollpoolError(
        "INVALID_INPUT",
        "An AgentEnv, or a verifiers environment, runs its own loop and cannot be stepped.",
      );
    }
    if (scope.spec.actors) {
      const message =
        "An environment with several actors cannot be stepped, since a session has one player. Train on it with batches.";
      throw new RollpoolError("INVALID_INPUT", message);
    }
    // A row that the trainer sent has no position in a dataset. If it has no id either, only its hash identifies it.
    const isAnonymous = isObject(reset.row) && (reset.row.example_id ?? "") === "";
    const seed = reset.seed ?? groupSeed(scope.settings.env_seed, row.source, isAnonymous ? hash : row.example_id);
    const episode = new SessionEpisode(scope, { position: 0, row, hash }, seed);
    this.#episode = episode;
    const reply = await this.#backend.whileRunning(() => episode.start());
    return { ...reply, task: { example_id: row.example_id, source: row.source, seed } };
  }

  async #rowFor(reset: Reset): Promise<CheckedRow> {
    const { limits } = this.#backend;
    const found =
      reset.row === undefined ? await this.#backend.findRow(reset) : checkRow(reset.row, 0, "The row", limits);
    if (Object.keys(reset.info ?? {}).length === 0) return found;
    const info = { ...found.row.info, ...reset.info };
    return checkRow({ ...found.row, info }, 0, "The row", limits);
  }

  async #step(command: StepCommand): Promise<SessionReply> {
    if (!this.#episode) throw noEpisode("has not begun");
    return this.#episode.handle(command);
  }
}
