import { z } from "zod";
import {
  type Context,
  type EnvDefinition,
  GymEnv,
  parsers,
  RollpoolError,
  type SetupContext,
  ToolEnv,
  type TurnContext,
} from "../../index.js";
import type { Args } from "./args.js";
import { discover } from "./discover.js";
import { RemoteEpisode } from "./episode.js";
import { type EpisodeRow, rowsOf } from "./rows.js";
import { Server } from "./server.js";
import type { Observation } from "./view.js";

export { argsSchema } from "./args.js";

interface State {
  episode: RemoteEpisode;
  /** How many of the episode's rewards earlier turns have recorded. */
  recorded: number;
  /** For `-C step_metadata`. It is the episode's own list. */
  step_metadata: Observation[];
}
type Seen = Context<State, EpisodeRow>;

const total = (rewards: number[]): number => rewards.reduce((sum, reward) => sum + reward, 0);

export default async function openEnv(args: Args): Promise<EnvDefinition> {
  const server = new Server(args);
  const controls = await discover(server, args.action);

  const score = async ({ state, completion, stepRewards }: Seen): Promise<{ score: number; reason: string }> => {
    if (controls.kind === "tools" && stepRewards.length === 0 && completion.some(({ role }) => role === "tool")) {
      state.episode.close();
      throw new RollpoolError("INVALID_INPUT", "Tool calls that were made elsewhere cannot be scored on a server.");
    }
    // Not left to `cleanup`, which waits for the whole group, whose other rollouts may be waiting for this slot.
    await state.episode.finish();
    const { rewards, stepMetadata } = state.episode;
    return { score: total(args.reward === "sum" ? rewards : rewards.slice(-1)), reason: describeSteps(stepMetadata) };
  };
  const common = {
    dataset: () => rowsOf(args),
    systemPrompt: args.systemPrompt || undefined,
    maxTurns: args.maxTurns,
    async setup({ info, seed, signal }: SetupContext<EpisodeRow>): Promise<State> {
      const reset = { ...(args.seed !== null && { seed: args.seed ?? seed }), ...args.reset, ...info.reset };
      const episode = await RemoteEpisode.start(server, controls, reset, signal);
      return { episode, recorded: 0, step_metadata: episode.stepMetadata };
    },
    rubric: {
      step_rewards: score,
      done: { weight: 0, score: ({ state }: Seen) => state.episode.done },
      rewarded_steps: { weight: 0, score: ({ state }: Seen) => state.episode.rewards.length },
    },
    cleanup: ({ state }: Context<Partial<State>, EpisodeRow>) => state.episode?.close(),
  };

  if (controls.kind === "text")
    return new GymEnv({
      ...common,
      reset: (_, context) => openingOf(context),
      step: (reply, { state }) => state.episode.step({ [controls.field]: withoutThinking(reply) }),
    });
  if (controls.kind === "json") {
    const instruction = `Reply with one action: a JSON object that fits this schema.\n${JSON.stringify(controls.schema)}`;
    return new GymEnv({
      ...common,
      actionSchema: z.record(z.string(), z.unknown(), "must be a JSON object"),
      reset: (_, context) => `${openingOf(context)}\n\n${instruction}`,
      step: (action, { state }) => state.episode.step(action),
    });
  }
  const tools = controls.tools.map(({ name, description, inputSchema, input_schema }) => [
    // Models take fewer characters in a name than MCP does.
    name.replace(/[^\w-]/g, "_").slice(0, 64),
    {
      description: description ?? "",
      // The model sees the server's own schema, and the server checks the arguments.
      inputSchema: z.looseObject({}).meta({ additionalProperties: undefined, ...(inputSchema ?? input_schema) }),
      async execute(given: unknown, { state, stop }: TurnContext<State>) {
        const result = await state.episode.callTool(name, given);
        return state.episode.done ? stop(result) : result;
      },
    },
  ]);
  return new ToolEnv({
    ...common,
    opening: openingOf,
    tools: Object.fromEntries(tools),
    async stepReward({ state, completion, text }) {
      if (completion.at(-1)?.role === "assistant") await state.episode.finish(text);
      const earned = state.episode.rewards.slice(state.recorded);
      state.recorded = state.episode.rewards.length;
      return total(earned);
    },
  });
}

/** The model is told to begin only if neither the row nor the server has a word for it. */
function openingOf({ state: { episode }, prompt }: Seen): string {
  const rowHasPrompt = prompt.at(-1)?.content !== "";
  if (rowHasPrompt || episode.hasPrompt) return episode.opening;
  return episode.opening ? `Begin.\n\n${episode.opening}` : "Begin.";
}

/** A server explains its rewards in the steps' metadata, so that is the reason for the score. */
function describeSteps(stepMetadata: readonly Observation[]): string {
  const lines = stepMetadata.map((metadata, at) =>
    Object.keys(metadata).length > 0 ? `Step ${at + 1}: ${JSON.stringify(metadata)}` : "",
  );
  return lines.filter(Boolean).join("\n");
}

function withoutThinking(reply: string): string {
  const said = parsers.think().parse(reply) ?? "";
  // The spaces around a reply that has no thinking are the model's own, and a server may count them.
  return said === reply.trim() ? reply : said;
}
