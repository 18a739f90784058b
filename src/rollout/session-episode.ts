import { RollpoolError } from "../core/errors.js";
import { isObject, type Json } from "../core/json.js";
import type { Member } from "../records/group-request.js";
import { type Message, toMessages } from "../records/messages.js";
import type { SessionCommand, SessionReply } from "../records/session.js";
import { type Move, sessionDriver, type Trainer } from "./drivers/session.js";
import type { Step } from "./episode.js";
import type { GroupScope } from "./group-scope.js";
import { scoreTogether } from "./group-scoring.js";
import { Rollout } from "./rollout.js";

export type StepCommand = Exclude<SessionCommand, { op: "reset" }>;
type MoveCommand = Exclude<StepCommand, { op: "observe" }>;
type Outcome = NonNullable<SessionReply["outcome"]>;

/** One episode of a session. It hands the trainer's commands to the session driver, and answers each with a step. */
export class SessionEpisode {
  readonly #rollout: Rollout;
  /** The latest step that the driver has shown. */
  #step: Step | undefined;
  #outcome: Outcome | null = null;
  /** Wakes the driver while it waits for a move. */
  #sendMove: (move: Move) => void = () => {};
  /** Wakes the command that waits for the driver, once the driver needs another move or the rollout is over. */
  #wakeCommand: () => void = () => {};

  constructor(scope: GroupScope, member: Member, seed: number) {
    const trainer: Trainer = {
      nextMove: (shown) => {
        this.#step = shown;
        this.#wakeCommand();
        return new Promise((resolve) => {
          this.#sendMove = resolve;
        });
      },
      showEnd: (shown) => {
        this.#step = shown;
      },
    };
    this.#rollout = new Rollout(scope, { member, index: 0, seed }, sessionDriver(trainer));
    scope.abort.on(() => {
      if (scope.abort.reason) this.#rollout.abort.abort(scope.abort.reason);
    });
  }

  /** Sets the episode up, and resolves to its prompt and first observation. */
  async start(): Promise<SessionReply> {
    const rollout = this.#rollout;
    const reply = await this.#advance(async () => {
      await rollout.play();
      this.#wakeCommand();
    });
    return rollout.group.spec.toolsVary ? { ...reply, tools: rollout.tools ?? [] } : reply;
  }

  async handle(command: StepCommand): Promise<SessionReply> {
    const rollout = this.#rollout;
    if (rollout.error) throw noEpisode("has failed");
    const unchanged = { messages: [], observation: null, reward: null, refusal: null, outcome: this.#outcome };
    if (command.op === "observe") return { ...unchanged, observation: await rollout.observe() };
    if (this.#outcome) {
      if (command.op === "score") return unchanged;
      throw noEpisode("is over");
    }
    const move = this.#readMove(command);
    return this.#advance(() => this.#sendMove(move));
  }

  abort(reason: RollpoolError): void {
    this.#rollout.group.abort.abort(reason);
  }

  cleanUp(): Promise<void> {
    return this.#rollout.cleanUp();
  }

  /** Lets the driver run until it needs another move or the rollout is over, and answers with what it showed. */
  async #advance(wakeDriver: () => void): Promise<SessionReply> {
    await new Promise<void>((resolve) => {
      this.#wakeCommand = resolve;
      wakeDriver();
    });
    if (this.#rollout.error) throw this.#rollout.error;
    if (!this.#step) throw noEpisode("has not begun");
    const { stop, ...shown } = this.#step;
    if (stop !== null) this.#outcome = await this.#finishScoring(stop);
    return { ...shown, outcome: this.#outcome };
  }

  /** Runs the rubric entries that score a whole group, with this rollout as a group of one. */
  async #finishScoring(stop_condition: string): Promise<Outcome> {
    const rollout = this.#rollout;
    await scoreTogether(rollout.group, [rollout]);
    if (rollout.error) throw rollout.error;
    // An abort skips the entries that are left, and a reward without them would be wrong.
    if (rollout.sheet.unscored().length > 0) rollout.group.abort.throwIfAborted();
    return { stop_condition, reward: rollout.sheet.reward(), metrics: rollout.sheet.metrics() };
  }

  /** Checks a command before the driver sees it, so that a bad one leaves the episode as it was. */
  #readMove(command: MoveCommand): Move {
    const { episode, group } = this.#rollout;
    switch (command.op) {
      case "say":
        return { kind: "reply", message: this.#readReply(command.message) };
      case "act":
        if (group.spec.actions) return { kind: "action", action: command.action };
        throw new RollpoolError("INVALID_INPUT", "This environment takes messages, and no JSON actions.");
      case "call":
        if (!group.spec.tools) throw new RollpoolError("INVALID_INPUT", "This environment has no tools.");
        return { kind: "reply", message: toolCall(command.name, command.arguments, episode.turns.taken) };
      case "score":
        return {
          kind: "finish",
          message: command.message === undefined ? undefined : this.#readReply(command.message),
        };
    }
  }

  #readReply(given: Json): Message {
    const message = isObject(given) ? { ...given, role: "assistant" } : given;
    const [reply, extra] = toMessages(message, "assistant", "The message", this.#rollout.group.limits.maxDepth);
    if (reply?.role === "assistant" && !extra) return reply;
    throw new RollpoolError("INVALID_INPUT", "A step takes one assistant message.");
  }
}

export function noEpisode(state: string): RollpoolError {
  return new RollpoolError("NO_EPISODE", `The episode ${state}. Reset to start one.`);
}

function toolCall(name: string, args: Json, turn: number): Message {
  const call = { id: `call_${turn}`, type: "function" as const, function: { name, arguments: JSON.stringify(args) } };
  return { role: "assistant", content: null, tool_calls: [call] };
}
