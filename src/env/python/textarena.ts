// The built-in textarena. Its other half is in src/catalog/textarena.
import { RollpoolError } from "../../core/errors.js";
import type { Context } from "../../records/context.js";
import { afterThinking } from "../../scoring/thinking.js";
import type { Transition } from "../actions.js";
import { type EnvDefinition, type EnvSpec, specOf, type Turn, type TurnResult, withSpec } from "../definition.js";
import { GymEnv } from "../kinds/gym.js";
import { accessOf } from "../rollout-access.js";
import type { Description, PythonModule } from "./module.js";
import type { PythonProcess } from "./process.js";

interface TextArenaDescription extends Description {
  system_prompt: string;
  max_turns: number;
}

interface Stepped {
  observation: string;
  reward: number;
  /** The stop condition, once the game is over. */
  stop: string | null;
}

interface HeldGame {
  python: PythonProcess;
  id: number;
  stop: string | null;
}

export function textArenaDefinition(module: PythonModule): EnvDefinition {
  const { system_prompt, max_turns } = module.description as TextArenaDescription;
  const games = new Games(module);
  const gym = new GymEnv({
    ...(module.commonOptions() as { close(): Promise<void> }),
    systemPrompt: system_prompt || undefined,
    maxTurns: max_turns,
    reset: (seed, context) => games.reset(seed, context),
    step: (action: string, context) => games.step(action, context),
    cleanup: (context) => games.release(context),
  });
  return withSpec(gym.kind, withStopConditions(specOf(gym, "A game"), games));
}

/** A `GymEnv` has one stop condition for every ending, and a game also says whether an invalid move ended it. */
function withStopConditions(spec: EnvSpec, games: Games): EnvSpec {
  const { step, actions } = spec;
  const restate = (result: TurnResult, { context }: Turn): TurnResult => ({ ...result, stop: games.stopOf(context) });
  return {
    ...spec,
    step: step && (async (turn) => restate(await step(turn), turn)),
    actions: actions && {
      action_schema: actions.action_schema,
      observation_schema: actions.observation_schema,
      observe: actions.observe,
      act: async (action, turn) => restate(await actions.act(action, turn), turn),
    },
  };
}

/** The games that Python holds for this worker's rollouts. */
class Games {
  readonly #module: PythonModule;
  readonly #held = new WeakMap<Context, HeldGame>();
  #lastId = 0;

  constructor(module: PythonModule) {
    this.#module = module;
  }

  async reset(groupSeed: number, context: Context): Promise<string> {
    const seed = context.info.seed ?? groupSeed;
    if (!Number.isSafeInteger(seed)) throw new RollpoolError("INVALID_INPUT", "A row's seed must be a whole number.");
    const python = await this.#module.process();
    this.#lastId++;
    const id = this.#lastId;
    this.#held.set(context, { python, id, stop: null });
    return python.call<string>("reset", { rollout: id, seed }, { rollout: accessOf(context) });
  }

  async step(reply: string, context: Context): Promise<Transition<string>> {
    const game = this.#held.get(context);
    if (!game) throw new RollpoolError("CANCELLED", "The rollout has ended.");
    // A game takes the first move that it finds, which must not be one that the model only thought about.
    const args = { rollout: game.id, action: afterThinking(reply).trim() };
    const { observation, reward, stop } = await game.python.call<Stepped>("step", args, { rollout: accessOf(context) });
    game.stop = stop;
    return { observation, reward, done: stop !== null };
  }

  stopOf(context: Context): string | null {
    return this.#held.get(context)?.stop ?? null;
  }

  async release(context: Context): Promise<void> {
    const game = this.#held.get(context);
    this.#held.delete(context);
    if (!game?.python.isAlive) return;
    await game.python.call("release", { rollout: game.id }, { rollout: accessOf(context), outlastsAbort: true });
  }
}
