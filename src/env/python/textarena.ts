// The built-in textarena. Its other half is in src/catalog/textarena.
import { RollpoolError } from "../../core/errors.js";
import type { Context } from "../../records/context.js";
import type { Message } from "../../records/messages.js";
import { afterThinking } from "../../scoring/thinking.js";
import { type EnvDefinition, type EnvSpec, specOf, type Turn, type TurnResult, withSpec } from "../definition.js";
import { GymEnv } from "../kinds/gym.js";
import { MultiTurnEnv } from "../kinds/multi-turn.js";
import { accessOf } from "../rollout-access.js";
import type { Description, PythonModule } from "./module.js";
import type { PythonProcess } from "./process.js";

interface TextArenaDescription extends Description {
  system_prompt: string;
  max_turns: number;
  players: 1 | 2;
}

interface Stepped {
  /** The player who moves next, and who is told the observation. */
  player: number;
  observation: string;
  /** Each player's, once the game is over. */
  rewards: number[] | null;
  /** The stop condition, once the game is over. */
  stop: string | null;
}

type Seats = Pick<Stepped, "player" | "rewards">;

interface CommonOptions {
  systemPrompt: string | undefined;
  maxTurns: number;
  cleanup(context: Context): Promise<void>;
}

interface HeldGame {
  python: PythonProcess;
  id: number;
  stop: string | null;
}

/** TextArena's own names for the seats, which its games use in what they say. */
const ACTORS = ["Player 0", "Player 1"];

export function textArenaDefinition(module: PythonModule): EnvDefinition {
  const { system_prompt, max_turns, players } = module.description as TextArenaDescription;
  const games = new Games(module);
  const common: CommonOptions = {
    ...(module.commonOptions() as { close(): Promise<void> }),
    systemPrompt: system_prompt || undefined,
    maxTurns: max_turns,
    cleanup: (context) => games.release(context),
  };
  const definition = players === 1 ? onePlayerGame(games, common) : twoPlayerGame(games, common);
  return withSpec(definition.kind, withStopConditions(specOf(definition, "A game"), games));
}

function onePlayerGame(games: Games, common: CommonOptions): EnvDefinition {
  return new GymEnv({
    ...common,
    reset: async (_, context) => (await games.reset(context)).observation,
    async step(action: string, context) {
      const { observation, rewards, stop } = await games.step(action, context);
      return { observation, reward: rewards?.[0] ?? 0, done: stop !== null };
    },
  });
}

function twoPlayerGame(games: Games, common: CommonOptions): EnvDefinition {
  const tell = ({ player, observation, rewards }: Stepped, { state }: Context<Seats>): Message => {
    Object.assign(state, { player, rewards });
    return { role: "user", content: observation, actor: ACTORS[player] };
  };
  return new MultiTurnEnv({
    ...common,
    actors: ACTORS,
    setup: (): Seats => ({ player: 0, rewards: null }),
    opening: async (context) => tell(await games.reset(context), context),
    nextActor: ({ state }) => ACTORS[state.player] ?? String(state.player),
    async respond(context) {
      const stepped = await games.step(context.text, context);
      const message = tell(stepped, context);
      return stepped.stop === null ? message : context.stop(message);
    },
    rubric: { outcome: { scoreActor: outcomeOf } },
  });
}

/** A reply that was cut off forfeits the game, as an invalid move does. Otherwise a losing player could force a draw. */
function outcomeOf({ state, actor, policyCalls }: Context<Seats> & { actor: string }): number {
  const seat = ACTORS.indexOf(actor);
  if (state.rewards) return state.rewards[seat] ?? Number.NaN;
  if (policyCalls.at(-1)?.finishReason !== "length") return 0;
  return state.player === seat ? -1 : 1;
}

/** Each kind of environment has one stop condition for every ending, and a game also says whether an invalid move ended it. */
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

  async reset(context: Context): Promise<Stepped> {
    const seed = context.info.seed ?? context.seed;
    if (!Number.isSafeInteger(seed)) throw new RollpoolError("INVALID_INPUT", "A row's seed must be a whole number.");
    const python = await this.#module.process();
    this.#lastId++;
    const id = this.#lastId;
    this.#held.set(context, { python, id, stop: null });
    return python.call<Stepped>("reset", { rollout: id, seed }, { rollout: accessOf(context) });
  }

  async step(reply: string, context: Context): Promise<Stepped> {
    const game = this.#held.get(context);
    if (!game) throw new RollpoolError("CANCELLED", "The rollout has ended.");
    // A game takes the first move that it finds, which must not be one that the model only thought about.
    const args = { rollout: game.id, action: afterThinking(reply).trim() };
    const stepped = await game.python.call<Stepped>("step", args, { rollout: accessOf(context) });
    game.stop = stepped.stop;
    return stepped;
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
