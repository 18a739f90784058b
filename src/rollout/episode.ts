import { cloneJson, isCloneOf, type Json, toJson } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { asText } from "../env/actions.js";
import type { EnvSpec, TurnResult } from "../env/definition.js";
import { checkActor } from "../env/kinds/actors.js";
import type { AgentCalls } from "../env/rollout-access.js";
import type { RunContext, Stop } from "../records/context.js";
import { promptOf } from "../records/input.js";
import { appendText, type Message, textOf, toMessages } from "../records/messages.js";
import { addUsage, type BeforeScoring, CHANGEABLE, type StoredStep, type Usage } from "../records/result.js";
import type { Refusal } from "../records/session.js";
import { type ContextParts, HookContext } from "./hook-context.js";
import type { SavedState } from "./saved-state.js";
import { TurnLimit } from "./turn-limit.js";

interface EpisodeStart extends ContextParts {
  spec: EnvSpec;
  limits: Limits;
}

/** The environment's answer to one reply or action. */
export interface Step {
  messages: Message[];
  observation: Json;
  reward: number | null;
  refusal: Refusal | null;
  /** The `stop_condition` once the episode is done. */
  stop: string | null;
}

const STOP: Stop = Object.freeze({ stopped: true });

/**
 * One play of one row, in any kind of environment. A driver supplies the replies.
 * The prompt, completion and step rewards here go into the record, and hooks get copies of them in `context`.
 */
export class Episode {
  readonly context: RunContext;
  readonly completion: Message[] = [];
  readonly stepRewards: number[] = [];
  readonly turns: TurnLimit;
  /** Set by the driver of an agent. */
  agentCalls: AgentCalls | undefined;
  readonly #start: EpisodeStart;
  #prompt: Message[];
  #savedState: SavedState | undefined;
  /** Set once a hook has called `context.stop`. */
  #stopped: { last: unknown } | undefined;
  #agentStop: string | undefined;
  /** In self-play, the actor that was asked last. */
  #actor: string | null = null;
  /** How many of the policy's model calls the context shows, and their tokens. */
  #callsShown = 0;
  #usage: Usage | null = null;
  /** Set while the `setup` hook is running. Holding its promise would hide a `setup` that can never end. */
  #settingUp: { afterwards?: () => void } | undefined;

  constructor(start: EpisodeStart) {
    this.#start = start;
    this.turns = new TurnLimit(start.spec.maxTurns);
    this.#prompt = framePrompt(start.spec, promptOf(start.row));
    this.context = new HookContext(start, this.#prompt, (last) => {
      this.#stopped = { last };
      return STOP;
    });
  }

  get prompt(): Message[] {
    return this.#prompt;
  }

  /** Stands in for a live state when a saved rollout is scored without running any hook. */
  get savedState(): SavedState | undefined {
    return this.#savedState;
  }

  /** The stop condition that an agent has given its episode, if it has. */
  get agentStop(): string | undefined {
    return this.#agentStop;
  }

  /** Runs `setup` and `opening`, and adds the opening to the prompt. */
  async reset(): Promise<void> {
    const opening = await this.setUp();
    if (opening.length === 0) return;
    this.setPrompt(typeof opening === "string" ? appendText(this.prompt, opening) : [...this.prompt, ...opening]);
  }

  /** Runs `setup`, and resolves to what `opening` would add to the prompt. */
  async setUp(): Promise<string | Message[]> {
    const { spec, abort, limits } = this.#start;
    if (spec.setup) {
      this.#settingUp = {};
      try {
        this.context.state = (await spec.setup(this.context)) ?? this.context.state;
      } finally {
        this.#settingUp.afterwards?.();
        this.#settingUp = undefined;
      }
      abort.throwIfAborted();
    }
    const opening = spec.opening && (await spec.opening(this.context));
    abort.throwIfAborted();
    if (opening === undefined || opening === null || opening === "") return [];
    return typeof opening === "string" ? opening : toMessages(opening, "user", "What opening returns", limits.maxDepth);
  }

  setPrompt(prompt: Message[]): void {
    this.#prompt = prompt;
    this.context.prompt = cloneJson(prompt);
  }

  /** Makes the context give the rubric a saved state, and refuse to give whatever the run did not save. */
  useSavedState(saved: SavedState): void {
    this.#savedState = saved;
    Object.defineProperty(this.context, "state", { enumerable: true, get: () => saved.read() });
    for (const key of saved.changedByHooks) {
      const get = (): never => saved.refuse(`${key}, which a hook changed, and a run does not save that change`);
      Object.defineProperty(this.context, key, { enumerable: true, get });
    }
  }

  /** Adds messages to the completion. Throws once the rollout is aborted, so that late work cannot change a record. */
  add(messages: readonly Message[]): void {
    this.#start.abort.throwIfAborted();
    for (const message of messages) {
      this.completion.push(message);
      this.context.completion.push(cloneJson(message));
      if (message.role === "assistant") this.context.text = textOf(message);
    }
  }

  /** Takes an agent's own transcript in place of the one that was pieced together from its model calls. */
  endAgent(completion: readonly Message[], stopCondition: string): void {
    this.#start.abort.throwIfAborted();
    this.completion.length = 0;
    this.context.completion = [];
    this.context.text = "";
    this.add(completion);
    this.#agentStop = stopCondition;
  }

  /** Returns the parts of the context that hooks have made different from the record. */
  changedByHooks(): BeforeScoring["changed"] {
    if (this.#savedState) return this.#savedState.changedByHooks;
    const { row, spec } = this.#start;
    if (!spec.setup && !spec.opening && !spec.step && !spec.agent) return [];
    const { prompt, completion, stepRewards } = this;
    const reply = completion.findLast(({ role }) => role === "assistant");
    const text = reply ? textOf(reply) : "";
    const record = { answer: row.answer, info: row.info, prompt, completion, text, stepRewards };
    return CHANGEABLE.filter((key) => !isCloneOf(this.context[key], record[key]));
  }

  /** Brings the context up to the first `count` of the policy's model calls. A replay has later ones too. */
  showPolicyCalls(steps: readonly StoredStep[], count = steps.length): void {
    const { context } = this;
    for (const step of steps.slice(this.#callsShown, count)) {
      // An older run's usage gains the keys that it lacks.
      const usage = step.usage && addUsage(null, step.usage);
      const tokens = step.logprobs ? cloneJson(step.logprobs) : null;
      const logprobs = step.tokens?.completion_logprobs.slice() ?? tokens?.map(({ logprob }) => logprob) ?? null;
      if (usage) this.#usage = addUsage(this.#usage, usage);
      context.usage = this.#usage && { ...this.#usage };
      context.logprobs = logprobs;
      context.policyCalls.push({ usage, finishReason: step.finish_reason, logprobs, tokens });
      this.#callsShown++;
    }
  }

  addReward(reward: number): void {
    this.stepRewards.push(reward);
    this.context.stepRewards.push(reward);
  }

  /** Begins a turn of self-play, and resolves to the actor who takes it. */
  async passTurn(actors: readonly string[]): Promise<string> {
    const { nextActor } = this.#start.spec;
    const inOrder = actors[(actors.indexOf(this.#actor ?? "") + 1) % actors.length];
    const actor = checkActor(nextActor ? await nextActor(this.context) : inOrder, actors, "nextActor returned");
    this.#start.abort.throwIfAborted();
    this.#actor = actor;
    this.context.actor = actor;
    return actor;
  }

  /** Gets the environment's answer to `reply`, which the driver has already added. */
  step(reply: Message): Promise<Step> {
    return this.#take(reply, this.#start.spec.step);
  }

  /** Takes a JSON action. The transcript shows it as the reply that a model would have written. */
  async act(action: Json): Promise<Step> {
    const { actions } = this.#start.spec;
    const reply = { role: "assistant", content: asText(action) };
    this.add([reply]);
    return this.#take(reply, actions && ((turn) => actions.act(action, turn)));
  }

  /** Resolves to the latest observation, or to null if the environment takes no JSON actions. */
  async observe(): Promise<Json> {
    const { spec, limits } = this.#start;
    return toJson(await spec.actions?.observe(this.context), "An observation", limits.maxDepth);
  }

  async #take(reply: Message, step: EnvSpec["step"]): Promise<Step> {
    const { limits } = this.#start;
    const before = this.completion.length;
    const turn = { reply, context: this.context, limits, say: this.add.bind(this), stopped: () => this.#stopped };
    const result: TurnResult = (await step?.(turn)) ?? { stop: "completed" };
    const { stop, reward = null, observation = null, refusal = null } = result;
    if (reward !== null) this.addReward(reward);
    return { messages: this.completion.slice(before), observation, reward, refusal, stop };
  }

  async close(): Promise<void> {
    const cleanUp = async (): Promise<unknown> => this.#start.spec.cleanup?.(this.context);
    // A `setup` that outlasted its rollout may still open something. Clean-up follows it, and nobody waits for that.
    if (this.#settingUp) this.#settingUp.afterwards = () => void cleanUp().catch(() => {});
    else await cleanUp();
  }
}

/** Puts the system prompt and the few-shot examples before a prompt that has no system message of its own. */
function framePrompt({ systemPrompt, fewShot }: EnvSpec, prompt: Message[]): Message[] {
  const role = prompt[0]?.role;
  if (role === "system" || role === "developer") return prompt;
  return [...(systemPrompt ? [{ role: "system", content: systemPrompt }] : []), ...fewShot, ...prompt];
}
