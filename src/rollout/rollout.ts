import { setImmediate as nextTurn } from "node:timers/promises";
import { Abort } from "../core/abort.js";
import { messageOf, RollpoolError, wrapError } from "../core/errors.js";
import { isObject, type Json } from "../core/json.js";
import type { RolloutAccess } from "../env/rollout-access.js";
import { isThenable } from "../records/context.js";
import { requireReadableImages } from "../records/images.js";
import type { ToolDefinition } from "../records/messages.js";
import type { BeforeScoring, Warning } from "../records/result.js";
import { collectReasons } from "../scoring/rubric/reasons.js";
import { ScoreSheet } from "../scoring/rubric/score-sheet.js";
import { Access } from "./access.js";
import { Clock } from "./clock.js";
import type { DrivenRollout, Driver } from "./drivers/driver.js";
import { Episode } from "./episode.js";
import type { GroupScope, RolloutIdentity } from "./group-scope.js";
import { isRefusalWarning } from "./policy-refusal.js";
import { RolloutModels } from "./rollout-models.js";
import { awaitHooks } from "./run-hook.js";
import { type Columns, readColumns } from "./state-columns.js";
import { Trajectory } from "./trajectory.js";

/** `cleanup` may take as long as the rollout's own time limit, within these bounds. */
const MIN_CLEANUP_MS = 1000;
const MAX_CLEANUP_MS = 60_000;

/** How an episode stood when it ended, before the rubric could change anything. */
export interface Ending {
  stopCondition: string;
  /** The state columns, unless the record will need none. */
  columns?: Columns;
  /** The parts of the context that hooks had changed. */
  changed?: BeforeScoring["changed"];
}

/** A rollout only moves down this list. It can fail while it plays, or after its episode has ended. */
type RolloutState =
  | { phase: "playing" }
  | { phase: "ended"; ending: Ending }
  | { phase: "failed"; error: RollpoolError; ending: Ending | undefined };

const PLAYING: RolloutState = { phase: "playing" };

/** One rollout's life: its driver plays the episode, the rubric scores it, and the environment cleans up. */
export class Rollout implements DrivenRollout {
  readonly group: GroupScope;
  readonly identity: RolloutIdentity;
  readonly driver: Driver;
  readonly abort = new Abort();
  readonly episode: Episode;
  readonly sheet: ScoreSheet;
  readonly trajectory = new Trajectory();
  readonly clock: Clock;
  readonly models: RolloutModels;
  #state = PLAYING;
  #tools: ToolDefinition[] | null;

  constructor(group: GroupScope, identity: RolloutIdentity, driver: Driver) {
    const { spec, limits } = group;
    const { abort } = this;
    this.group = group;
    this.identity = identity;
    this.driver = driver;
    this.#tools = spec.tools;
    this.clock = new Clock(group, abort);
    this.models = new RolloutModels(group, identity, abort, this.clock, () => this.episode.completion.length);
    const models = this.models.handles;
    const { member, seed } = identity;
    this.episode = new Episode({ spec, row: member.row, seed, models, abort, limits, rollout: this });
    this.sheet = new ScoreSheet(spec.rubric, spec.reportedMetrics);
  }

  access(): RolloutAccess {
    return new Access(this);
  }

  get error(): RollpoolError | null {
    return this.#state.phase === "failed" ? this.#state.error : null;
  }

  /** Undefined while the episode is being played, and if the rollout failed before the episode's end. */
  get ending(): Readonly<Ending> | undefined {
    return this.#state.phase === "playing" ? undefined : this.#state.ending;
  }

  /** The tools that the policy was offered last. */
  get tools(): ToolDefinition[] | null {
    return this.#tools;
  }

  /**
   * Plays the episode, and runs the rubric entries that score one rollout at a time.
   * It resolves by the deadline even if a hook hangs, and it never rejects.
   */
  async play(): Promise<void> {
    const { exitGate, strays } = this.group;
    this.clock.start();
    try {
      await awaitHooks(this.group, this.clock, this.abort, () => this.#driveAndScore());
    } catch (thrown) {
      if (!exitGate?.isClosed) this.#interrupt(thrown);
    }
    this.clock.stop();
    // Node reports a rejection only once the current turn is over.
    if (strays?.hasSeenAny) await nextTurn();
    if (exitGate?.isClosed) await exitGate.hold();
  }

  /** Reads the current observation between a session's moves, under its own deadline. A failure ends the rollout. */
  async observe(): Promise<Json> {
    this.clock.start();
    try {
      return await this.abort.race(this.clock.charge(() => this.episode.observe()));
    } catch (thrown) {
      this.#interrupt(thrown);
      throw this.error ?? thrown;
    } finally {
      this.clock.stop();
    }
  }

  /** Marks the rollout as failed, so that it gets no reward. The first error is the one that is kept. */
  fail(error: RollpoolError): void {
    if (this.#state.phase !== "failed") this.#state = { phase: "failed", error, ending: this.ending };
  }

  /** Runs the environment's `cleanup` hook, if it is due. A failure becomes a warning, so this never rejects. */
  async cleanUp(): Promise<void> {
    const { spec, settings } = this.group;
    if (!spec.cleanup || !this.driver.runsHooks) return;
    const limitMs = Math.min(MAX_CLEANUP_MS, Math.max(settings.timeout_ms, MIN_CLEANUP_MS));
    const waiting = new Abort();
    const giveUp = (): void => waiting.abort(new RollpoolError("TIMEOUT", `It had not ended after ${limitMs} ms.`));
    const timer = setTimeout(giveUp, limitMs);
    this.models.beginHook("cleanup");
    const span = this.clock.openSpan("env", "cleanup");
    try {
      await waiting.race(this.clock.charge(() => this.episode.close()));
    } catch (thrown) {
      this.sheet.warnings.push({ code: "CLEANUP_FAILED", name: "cleanup", message: messageOf(thrown) });
    }
    clearTimeout(timer);
    this.clock.closeSpan(span);
  }

  setUp(): Promise<void> | undefined {
    const { setup, opening } = this.group.spec;
    return setup || opening ? this.runHook("setup", () => this.episode.reset()) : undefined;
  }

  async runHook<T>(name: string, hook: () => Promise<T>): Promise<T> {
    this.models.beginHook(name);
    const span = this.clock.openSpan("env", name);
    try {
      const value = await this.clock.charge(hook);
      this.clock.check();
      return value;
    } finally {
      this.clock.closeSpan(span);
    }
  }

  recordTools(tools: ToolDefinition[]): void {
    this.#tools = tools;
  }

  recordRefusal(warning: Warning | undefined): void {
    const { warnings } = this.sheet;
    // Compaction or an agent may get past a refusal with a shorter prompt, and then it no longer explains the score.
    const earlier = warnings.findIndex(isRefusalWarning);
    if (earlier >= 0) warnings.splice(earlier, 1);
    if (warning) warnings.push(warning);
  }

  async #driveAndScore(): Promise<void> {
    requireReadableImages(this.episode.prompt);
    const stopCondition = await this.driver.drive(this);
    this.abort.throwIfAborted();
    this.#end(stopCondition);
    await this.#scoreAlone();
  }

  #end(stopCondition: string): void {
    const { episode, group } = this;
    const ending: Ending = { stopCondition };
    // The state changes first, because reading the context can run the environment's getters, which may throw.
    this.#state = { phase: "ended", ending };
    episode.showPolicyCalls(this.trajectory.steps);
    episode.context.actor = null;
    const wantsColumns = group.settings.state_columns.length > 0;
    if (wantsColumns || episode.savedState || !isObject(episode.context.state)) {
      ending.columns = readColumns(episode, group);
    }
    ending.changed = episode.changedByHooks();
  }

  /** Runs the rubric entries that need no other rollout, in order. Rejects if a weighted entry fails. */
  async #scoreAlone(): Promise<void> {
    const { episode, sheet, clock } = this;
    const span = clock.openSpan("scoring", "rubric");
    for (const entry of this.group.spec.rubric) {
      const { score } = entry;
      if (!score) continue;
      this.models.beginRubricEntry(entry.name);
      if (entry.weight === 0) clock.beginMetric();
      const noted = collectReasons(episode.context);
      let outcome: { value: unknown } | { thrown: unknown };
      try {
        const value = clock.charge(() => score(episode.context));
        outcome = { value: isThenable(value) ? await value : value };
      } catch (thrown) {
        outcome = { thrown };
      }
      clock.endMetric();
      clock.check();
      if ("value" in outcome) sheet.recordWithReasons(entry, outcome.value, noted);
      else sheet.fail(entry, outcome.thrown);
    }
    clock.closeSpan(span);
  }

  /** Handles whatever cut the play or the scoring short. */
  #interrupt(thrown: unknown): void {
    const error = this.abort.reason ?? wrapError(thrown, "ENV_ERROR", "The environment failed");
    const unscored = this.sheet.unscored().filter((entry) => entry.score);
    const onlyMetricsLeft = unscored.length > 0 && unscored.every((entry) => entry.weight === 0);
    if (error.code === "TIMEOUT" && this.ending && onlyMetricsLeft) {
      // A metric has no weight, so the reward stands even though the metric ran out of time.
      for (const entry of unscored) this.sheet.fail(entry, error);
      return;
    }
    this.fail(error);
    this.models.withdrawSuspectReplies();
    // Clean-up may wait for the whole group. The abort lets hooks release what the other rollouts may be waiting for.
    this.abort.abort(error);
  }
}
