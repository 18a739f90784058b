import { cloneJson, isCloneOf, type Json, toJson } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { asText } from "../env/actions.js";
import type { EnvSpec } from "../env/definition.js";
import type { RunContext, Stop } from "../records/context.js";
import { promptOf } from "../records/input.js";
import { appendText, type Message, textOf, toMessages } from "../records/messages.js";
import { type BeforeScoring, CHANGEABLE } from "../records/result.js";
import type { Refusal } from "../records/session.js";
import { type ContextParts, HookContext } from "./hook-context.js";

interface EpisodeStart extends ContextParts {
  spec: EnvSpec;
  limits: Limits;
}

export interface Step {
  messages: Message[];
  observation: Json;
  reward: number | null;
  refusal: Refusal | null;
  /** The `stop_condition` once the episode is done. */
  stop: string | null;
}

const STOP: Stop = Object.freeze({ stopped: true });

/** One play of one row, which every kind reduces to. It knows no policy: whoever drives it supplies the replies. */
export class Episode {
  readonly context: RunContext;
  /** The record's own messages and rewards. Hooks see copies. */
  prompt: Message[];
  readonly completion: Message[] = [];
  readonly stepRewards: number[] = [];
  readonly #start: EpisodeStart;
  #stopped: { last: unknown } | undefined;
  #settingUp: Promise<unknown> | undefined;

  constructor(start: EpisodeStart) {
    this.#start = start;
    this.prompt = framePrompt(start.spec, promptOf(start.row));
    this.context = new HookContext(start, this.prompt, (last) => {
      this.#stopped = { last };
      return STOP;
    });
  }

  async reset(): Promise<void> {
    const opening = await this.setUp();
    if (opening.length === 0) return;
    this.setPrompt(typeof opening === "string" ? appendText(this.prompt, opening) : [...this.prompt, ...opening]);
  }

  /** Runs `setup`, and resolves to what `opening` would add to the prompt. */
  async setUp(): Promise<string | Message[]> {
    const { spec, abort, limits } = this.#start;
    if (spec.setup) {
      this.#settingUp = Promise.resolve(spec.setup(this.context));
      try {
        this.context.state = (await this.#settingUp) ?? this.context.state;
      } finally {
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
    this.prompt = prompt;
    this.context.prompt = cloneJson(prompt);
  }

  add(messages: readonly Message[]): void {
    this.#start.abort.throwIfAborted();
    for (const message of messages) {
      this.completion.push(message);
      this.context.completion.push(cloneJson(message));
      if (message.role === "assistant") this.context.text = textOf(message);
    }
  }

  /** What hooks have changed in the context, where the record does not show it. */
  changedByHooks(): BeforeScoring["changed"] {
    const { row, spec } = this.#start;
    if (!spec.setup && !spec.opening && !spec.step && !spec.agent) return [];
    const { prompt, completion, stepRewards } = this;
    const reply = completion.findLast(({ role }) => role === "assistant");
    const text = reply ? textOf(reply) : "";
    const record = { answer: row.answer, info: row.info, prompt, completion, text, stepRewards };
    return CHANGEABLE.filter((key) => !isCloneOf(this.context[key], record[key]));
  }

  addReward(reward: number): void {
    this.stepRewards.push(reward);
    this.context.stepRewards.push(reward);
  }

  /** The environment's answer to `reply`, which the driver has already added. */
  step(reply: Message): Promise<Step> {
    return this.#take(reply, this.#start.spec.step);
  }

  /** A JSON action stands in the transcript as the reply that a model would have written. */
  async act(action: Json): Promise<Step> {
    const { actions } = this.#start.spec;
    const reply = { role: "assistant", content: asText(action) };
    this.add([reply]);
    return this.#take(reply, actions && ((turn) => actions.act(action, turn)));
  }

  /** The latest JSON observation, if the kind has them. */
  async observe(): Promise<Json> {
    const { spec, limits } = this.#start;
    return toJson(await spec.actions?.observe(this.context), "An observation", limits.maxDepth);
  }

  async #take(reply: Message, step: EnvSpec["step"]): Promise<Step> {
    const { limits } = this.#start;
    const before = this.completion.length;
    const turn = { reply, context: this.context, limits, say: this.add.bind(this), stopped: () => this.#stopped };
    const { stop, reward = null, observation = null, refusal = null } = (await step?.(turn)) ?? { stop: "completed" };
    if (reward !== null) this.addReward(reward);
    return { messages: this.completion.slice(before), observation, reward, refusal, stop };
  }

  async close(): Promise<void> {
    const cleanUp = async (): Promise<unknown> => this.#start.spec.cleanup?.(this.context);
    // A setup that outlasted its rollout may still open something: clean up once it has, and keep nobody waiting.
    if (this.#settingUp) this.#settingUp.then(cleanUp, cleanUp).catch(() => {});
    else await cleanUp();
  }
}

function framePrompt({ systemPrompt, fewShot }: EnvSpec, prompt: Message[]): Message[] {
  const role = prompt[0]?.role;
  if (role === "system" || role === "developer") return prompt;
  return [...(systemPrompt ? [{ role: "system", content: systemPrompt }] : []), ...fewShot, ...prompt];
}
