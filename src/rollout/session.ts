import { RollpoolError } from "../core/errors.js";
import { isObject, type Json } from "../core/json.js";
import { groupSeed } from "../records/identity.js";
import { type CheckedRow, checkRow } from "../records/input.js";
import { type Message, toMessages } from "../records/messages.js";
import type { SessionCommand, SessionReply } from "../records/session.js";
import type { Step } from "./episode.js";
import { cleanUp } from "./group.js";
import type { GroupScope } from "./group-scope.js";
import { Rollout } from "./rollout.js";
import { scoreAlone, scoreTogether } from "./scoring.js";

type Reset = Extract<SessionCommand, { op: "reset" }>;

interface SessionHome {
  limits: GroupScope["limits"];
  row(reset: Reset): Promise<CheckedRow>;
  scope(row: CheckedRow): GroupScope;
  /** Brackets the time for which the environment's code may run. */
  busy<T>(work: () => Promise<T>): Promise<T>;
}

interface Play {
  rollout: Rollout;
  turns: number;
  outcome: SessionReply["outcome"];
}

/** A worker's side of a session: the same episodes as in a rollout, with replies from outside. */
export class LocalSession {
  readonly #home: SessionHome;
  #play: Play | undefined;
  #closed: RollpoolError | undefined;
  #latest: Promise<unknown> = Promise.resolve();

  constructor(home: SessionHome) {
    this.#home = home;
  }

  /** One at a time. */
  handle(command: SessionCommand): Promise<SessionReply> {
    const reply = command.op === "reset" ? this.#reset(command) : this.#home.busy(() => this.#step(command));
    this.#latest = reply;
    return reply;
  }

  async close(reason: RollpoolError): Promise<void> {
    this.#closed = reason;
    this.#play?.rollout.group.abort.abort(reason);
    await this.#latest.catch(() => {});
    await this.#endPlay();
  }

  async #endPlay(): Promise<void> {
    const rollout = this.#play?.rollout;
    this.#play = undefined;
    if (rollout?.group.spec.cleanup) await cleanUp(rollout);
  }

  async #reset(reset: Reset): Promise<SessionReply> {
    await this.#endPlay();
    const home = this.#home;
    const found = await this.#row(reset);
    if (this.#closed) throw this.#closed;
    const { row, hash } = found;
    const scope = home.scope(found);
    if (scope.spec.agent)
      throw new RollpoolError("INVALID_INPUT", "An AgentEnv runs its own loop, and cannot be stepped.");
    // A row from outside has no position, so without an id its content tells it from the others.
    const anonymous = isObject(reset.row) && (reset.row.example_id ?? null) === null;
    const seed = reset.seed ?? groupSeed(scope.settings.env_seed, row.source, anonymous ? hash : row.example_id);
    const rollout = new Rollout(scope, { position: 0, row, hash }, 0, seed);
    const { episode, abort } = rollout;
    scope.abort.on(() => scope.abort.reason && abort.abort(scope.abort.reason));
    this.#play = { rollout, turns: 0, outcome: null };
    const start = async (): Promise<Json> => {
      await episode.reset();
      return episode.observe();
    };
    const observation = await home.busy(() => rollout.perform(start));
    const task = { example_id: row.example_id, source: row.source, seed };
    return { messages: episode.prompt, observation, reward: null, refusal: null, outcome: null, task };
  }

  async #row(reset: Reset): Promise<CheckedRow> {
    const home = this.#home;
    const found = reset.row === undefined ? await home.row(reset) : checkRow(reset.row, 0, "The row", home.limits);
    if (Object.keys(reset.info ?? {}).length === 0) return found;
    return checkRow({ ...found.row, info: { ...found.row.info, ...reset.info } }, 0, "The row", home.limits);
  }

  async #step(command: Exclude<SessionCommand, Reset>): Promise<SessionReply> {
    const play = this.#play;
    if (!play || play.rollout.error) throw noEpisode(play ? "has failed" : "has not begun");
    const { rollout } = play;
    const { episode, group } = rollout;
    if (command.op === "observe") {
      const observation = await rollout.perform(() => episode.observe());
      return { messages: [], observation, reward: null, refusal: null, outcome: play.outcome };
    }
    let step: Step = { messages: [], observation: null, reward: null, refusal: null, stop: "completed" };
    if (play.outcome) {
      if (command.op !== "score") throw noEpisode("is over");
    } else if (command.op === "score") {
      if (command.message !== undefined) episode.add([this.#reply(command.message)]);
    } else if (play.turns >= group.spec.maxTurns) step.stop = "max_turns_reached";
    else {
      step = await rollout.perform(this.#move(command, play));
      if (++play.turns >= group.spec.maxTurns) step.stop ??= "max_turns_reached";
    }
    const { stop, ...said } = step;
    if (stop !== null) play.outcome ??= await score(rollout, stop);
    return { ...said, outcome: play.outcome };
  }

  /** Checks a move before the episode is touched, so that a bad one costs nothing. */
  #move(
    command: Extract<SessionCommand, { op: "say" | "act" | "call" }>,
    { rollout, turns }: Play,
  ): () => Promise<Step> {
    const { episode, group } = rollout;
    if (command.op === "act") {
      if (!group.spec.actions)
        throw new RollpoolError("INVALID_INPUT", "This environment takes messages, and no JSON actions.");
      return () => episode.act(command.action);
    }
    if (command.op === "call" && !group.spec.tools)
      throw new RollpoolError("INVALID_INPUT", "This environment has no tools.");
    const reply =
      command.op === "say" ? this.#reply(command.message) : toolCall(command.name, command.arguments, turns);
    return async () => {
      episode.add([reply]);
      return episode.step(reply);
    };
  }

  #reply(given: Json): Message {
    const message = isObject(given) ? { ...given, role: "assistant" } : given;
    const [reply, extra] = toMessages(message, "assistant", "The message", this.#home.limits.maxDepth);
    if (reply?.role !== "assistant" || extra)
      throw new RollpoolError("INVALID_INPUT", "A step takes one assistant message.");
    return reply;
  }
}

function noEpisode(state: string): RollpoolError {
  return new RollpoolError("NO_EPISODE", `The episode ${state}. Reset to start one.`);
}

function toolCall(name: string, args: Json, turn: number): Message {
  const call = { id: `call_${turn}`, type: "function" as const, function: { name, arguments: JSON.stringify(args) } };
  return { role: "assistant", content: null, tool_calls: [call] };
}

/** As a group of one. */
async function score(rollout: Rollout, stop_condition: string): Promise<NonNullable<SessionReply["outcome"]>> {
  const { group, sheet } = rollout;
  rollout.stopCondition = stop_condition;
  await rollout.perform(() => scoreAlone(rollout)).catch(() => {});
  for (const entry of group.spec.rubric) if (entry.scoreGroup) await scoreTogether(group, entry, [rollout]);
  if (rollout.error) throw rollout.error;
  return { stop_condition, reward: sheet.reward(), metrics: sheet.metrics() };
}
