// A module with GRPOTrainer's own names, stepped by our loop. Its other half is workers/python/rollpool_worker/trl.

import type { RunContext } from "../../records/context.js";
import type { ToolDefinition } from "../../records/messages.js";
import { define, type EnvDefinition, envOptionsSchema } from "../definition.js";
import type { Description, PythonModule } from "./module.js";
import { TrlEpisodes } from "./trl-episodes.js";
import { type TrlRewardNames, trlRubric } from "./trl-rubric.js";

interface TrlDescription extends Description, TrlRewardNames {
  has_environment: boolean;
  tools: ToolDefinition[];
  /** The module's `max_tool_calling_iterations`. */
  max_iterations: number | null;
}

/** TRL sets no limit on turns, since its budget of tokens is always finite. */
const DEFAULT_MAX_TURNS = 1000;

export function trlDefinition(module: PythonModule): EnvDefinition {
  const description = module.description as TrlDescription;
  const { has_environment, tools, max_iterations } = description;
  const episodes = new TrlEpisodes(module, max_iterations);
  const hasTools = tools.length > 0;
  const hooks = {
    setup: (context: RunContext) => episodes.reset(context),
    cleanup: (context: RunContext) => episodes.release(context),
  };
  const options = envOptionsSchema.parse({
    ...module.commonOptions(),
    ...((has_environment || hasTools) && hooks),
    rubric: trlRubric(description, episodes),
  });
  const definition = { kind: "trl" };
  // The model replies once more after the last round of tool calls.
  const maxTurns = max_iterations === null ? DEFAULT_MAX_TURNS : max_iterations + 1;
  const stepped = { maxTurns, tools, step: episodes.step, replays: has_environment };
  define(definition, options, hasTools ? stepped : { maxTurns: 1, tools: null });
  return definition;
}
