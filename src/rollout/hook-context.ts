import type { Abort } from "../core/abort.js";
import { cloneJson } from "../core/json.js";
import { ROLLOUT_ACCESS, type RolloutAccess } from "../env/rollout-access.js";
import type { ModelHandle, RunContext } from "../records/context.js";
import type { DatasetRow } from "../records/input.js";
import type { Message } from "../records/messages.js";

export interface ContextParts {
  row: DatasetRow;
  seed: number;
  models: Record<string, ModelHandle>;
  abort: Abort;
  rollout: { access(): RolloutAccess };
}

/** What a rollout's hooks are given. It inherits no property that an author reads, so a hook can copy it with `...context`. */
export class HookContext implements RunContext {
  /**
   * Every context shares this getter. A new getter for each would give each context its own hidden class, which V8
   * keeps in the old heap.
   */
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: HookContext): AbortSignal {
      return this.#abort.signal;
    },
  };

  prompt: Message[];
  answer: RunContext["answer"];
  info: RunContext["info"];
  seed: number;
  models: RunContext["models"];
  state: unknown = {};
  completion: Message[] = [];
  text = "";
  stepRewards: number[] = [];
  usage: RunContext["usage"] = null;
  logprobs: number[] | null = null;
  policyCalls: RunContext["policyCalls"] = [];
  actor: string | null = null;
  stop: RunContext["stop"];
  declare signal: AbortSignal;
  readonly #abort: Abort;
  readonly #rollout: ContextParts["rollout"];

  constructor({ row, seed, models, abort, rollout }: ContextParts, prompt: Message[], stop: RunContext["stop"]) {
    this.prompt = cloneJson(prompt);
    this.answer = cloneJson(row.answer);
    this.info = cloneJson(row.info);
    this.seed = seed;
    this.models = models;
    this.stop = stop;
    this.#abort = abort;
    this.#rollout = rollout;
    Object.defineProperty(this, "signal", HookContext.#signal);
  }

  get [ROLLOUT_ACCESS](): RolloutAccess {
    return this.#rollout.access();
  }
}
