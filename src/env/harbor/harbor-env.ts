import { resolve } from "node:path";
import { RollpoolError } from "../../core/errors.js";
import { validate } from "../../core/validation.js";
import type { RunContext } from "../../records/context.js";
import { findEngine } from "../../sandbox/engine.js";
import { type Behaviour, define, type EnvDefinition, envOptionsSchema } from "../definition.js";
import { stepAgentFor } from "./agents/index.js";
import type { HarborEpisode, Shared } from "./episode.js";
import { baseline, SYSTEM_PROMPT, toolsOf } from "./loop/tools.js";
import { type HarborEnvOptions, type HarborSettings, isGitUrl, optionsSchema } from "./options.js";

type EpisodeOf = (context: object) => HarborEpisode;

/** Runs Harbor tasks in containers. Most of this folder is imported on use, to keep importing the package quick. */
export class HarborEnv implements EnvDefinition {
  readonly kind = "harbor";

  constructor(given: HarborEnvOptions) {
    const checked = validate(optionsSchema(), given, "INVALID_ENV", "HarborEnv");
    const options = { ...checked, tasks: isGitUrl(checked.tasks) ? checked.tasks : resolve(checked.tasks) };
    const openAgent = options.agent === undefined ? undefined : stepAgentFor(options);
    const engine = findEngine(typeof options.sandbox === "string" ? options.sandbox : undefined);
    const loadedAt = Date.now();
    const openTasks = once(async () => (await import("./tasks/task-set.js")).TaskSet.open(options));
    const openShared = once(async (): Promise<Shared> => {
      const { Images } = await import("./images/images.js");
      return { options, tasks: await openTasks(), images: new Images(engine, options, loadedAt), openAgent };
    });
    const episodes = new WeakMap<object, HarborEpisode>();
    const episodeOf: EpisodeOf = (context) => {
      const episode = episodes.get(context);
      if (episode) return episode;
      throw new RollpoolError("INTERNAL", "The rollout has no container.");
    };
    const common = envOptionsSchema.parse({
      dataset: async () => (await openTasks()).rows(),
      systemPrompt: openAgent ? undefined : SYSTEM_PROMPT,
      async setup(context: RunContext) {
        const { HarborEpisode } = await import("./episode.js");
        episodes.set(context, await HarborEpisode.open(await openShared(), context));
      },
      rubric: { verifier: (context: RunContext) => episodeOf(context).score() },
      cleanup: (context: RunContext) => episodes.get(context)?.close(),
      baseline,
    });
    const play = openAgent ? playedByProgram(episodeOf) : playedByLoop(episodeOf, options);
    define(this, common, { ...play, maxTurns: options.maxTurns, scoresWorkspace: true, reportedMetrics: [] });
  }
}

function playedByLoop(episodeOf: EpisodeOf, options: HarborSettings): Omit<Behaviour, "maxTurns"> {
  const toolbox = toolsOf((context) => episodeOf(context).loop, options.commandTimeoutMs);
  return {
    tools: toolbox.definitions,
    step: (turn) => episodeOf(turn.context).loop.answer(turn, toolbox),
    view: (history, context) => episodeOf(context).loop.view(history, context.prompt.length),
    replays: true,
    compaction: options.compaction || undefined,
    lengthRetries: options.lengthRetries,
  };
}

function playedByProgram(episodeOf: EpisodeOf): Omit<Behaviour, "maxTurns"> {
  return {
    tools: null,
    async agent(context, model, complete, _clientOptions, endpoint) {
      if (!endpoint) throw new RollpoolError("INVALID_ENV", "An installed agent needs a newer copy of rollpool.");
      await episodeOf(context).playWithAgent({ model, complete, endpoint });
    },
    async adoptCompletion() {
      throw new RollpoolError("INVALID_INPUT", "An installed agent's work cannot be scored from its messages.");
    },
  };
}

/** A failure, such as of a fetch, is tried again by the next caller. */
function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make().catch((thrown: unknown) => {
      made = undefined;
      throw thrown;
    });
    return made;
  };
}
