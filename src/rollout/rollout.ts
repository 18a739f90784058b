import { Abort } from "../core/abort.js";
import { type RollpoolError, wrapError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { type ModelReply, readTokens } from "../model/reply.js";
import type { Member } from "../records/group-request.js";
import type { Message, ToolDefinition } from "../records/messages.js";
import type { BeforeScoring, StoredStep } from "../records/result.js";
import { ScoreSheet } from "../scoring/rubric/score-sheet.js";
import { Clock } from "./clock.js";
import { driveAgent } from "./drivers/agent.js";
import { playEpisode, replayEpisode } from "./drivers/policy.js";
import { Episode } from "./episode.js";
import type { GroupScope } from "./group-scope.js";
import { restore } from "./rescoring.js";
import { RolloutModels } from "./rollout-models.js";
import type { SavedState } from "./saved-state.js";
import { scoreAlone } from "./scoring.js";
import { type Columns, readColumns } from "./state-columns.js";
import { Trajectory } from "./trajectory.js";

/** One rollout while it runs: its episode, its clock, and what has been recorded so far. */
export class Rollout {
  readonly group: GroupScope;
  readonly member: Member;
  readonly index: number;
  readonly seed: number;
  readonly abort = new Abort();
  readonly episode: Episode;
  readonly sheet: ScoreSheet;
  readonly trajectory = new Trajectory();
  readonly clock: Clock;
  readonly models: RolloutModels;
  /** Null until the episode has ended by itself. */
  stopCondition: string | null = null;
  isTruncated = false;
  /** An agent's are those of its latest call that had any. */
  tools: ToolDefinition[] | null;
  error: RollpoolError | null = null;
  /** In place of a live state, where a saved rollout is scored and no hook runs. */
  savedState: SavedState | undefined;
  /** The state columns when the episode ended, unless there is nothing to say of them. */
  playedColumns: Columns | undefined;
  /** What hooks had changed of the context by then. */
  changed: BeforeScoring["changed"];

  constructor(group: GroupScope, member: Member, index: number, seed: number) {
    const { spec, settings, limits } = group;
    this.group = group;
    this.member = member;
    this.index = index;
    this.seed = seed;
    this.tools = spec.tools;
    this.clock = new Clock(settings.timeout_ms, this.abort);
    this.models = new RolloutModels(group, { member, index, seed }, this.abort, this.clock);
    const models = this.models.handles;
    this.episode = new Episode({ spec, row: member.row, seed: this.seed, models, abort: this.abort, limits });
    this.sheet = new ScoreSheet(spec.rubric);
  }

  /** Plays the episode and scores what needs no siblings. Ends at the deadline whatever hooks do, and never rejects. */
  async run(): Promise<void> {
    this.clock.start(this.group.loop);
    try {
      await this.abort.race(this.#playAndScore());
    } catch (thrown) {
      this.#fail(thrown);
    }
    this.clock.stop();
  }

  /** One step of a session, with a deadline of its own. A failure ends the rollout. */
  async perform<T>(work: () => Promise<T>): Promise<T> {
    this.clock.start(this.group.loop);
    try {
      return await this.abort.race(this.clock.charge(work));
    } catch (thrown) {
      this.#fail(thrown);
      throw this.error ?? thrown;
    } finally {
      this.clock.stop();
    }
  }

  #fail(thrown: unknown): void {
    const error = this.abort.reason ?? wrapError(thrown, "ENV_ERROR", "The environment failed");
    const unscored = this.sheet.unscored().filter((entry) => entry.score);
    // Only metrics ran out of time, and a metric voids nothing.
    if (error.code === "TIMEOUT" && this.stopCondition !== null && unscored.every((entry) => entry.weight === 0)) {
      if (unscored.length > 0) return void unscored.map((entry) => this.sheet.fail(entry, error));
    }
    this.error = error;
    // Its clean-up waits for the whole group, so this is how it lets go of what its siblings may be waiting for.
    this.abort.abort(error);
  }

  async #playAndScore(): Promise<void> {
    const { episode, member } = this;
    const { spec, settings } = this.group;
    if (!member.saved && (spec.setup || spec.opening)) await this.runHook("setup", () => episode.reset());
    let stopCondition = "completed";
    if (member.saved) stopCondition = await restore(this, member.saved);
    else if (!member.completion) stopCondition = await (spec.agent ? driveAgent(this, spec.agent) : playEpisode(this));
    else if (spec.replays) stopCondition = await replayEpisode(this);
    else episode.add(member.completion);
    this.abort.throwIfAborted();
    this.stopCondition = stopCondition;
    if (settings.state_columns.length > 0 || this.savedState || !isObject(episode.context.state))
      this.playedColumns = readColumns(this);
    this.changed ??= episode.changedByHooks();
    await scoreAlone(this);
  }

  async runHook<T>(name: string, hook: () => Promise<T>): Promise<T> {
    const span = this.clock.openSpan("env", name);
    try {
      const value = await this.clock.charge(hook);
      this.clock.check();
      return value;
    } finally {
      this.clock.closeSpan(span);
    }
  }

  recordStep(sent: readonly Message[], reply: ModelReply): StoredStep {
    const tokens = this.group.settings.return_tokens ? readTokens(reply) : null;
    return this.trajectory.record(this.episode.prompt, sent, reply, tokens);
  }
}
