// Converts a rollout to Harbor's Agent Trajectory Interchange Format. What it has no field for goes in `extra`.
import { isObject } from "../../../core/json.js";
import type { Metadata } from "../../../records/metadata.js";
import type { RolloutResult } from "../../../records/result.js";
import type { MediaFiles } from "./content.js";
import { type Conversation, conversationsOf } from "./conversations.js";
import { factsOfCalls, totalsOf } from "./metrics.js";
import { type Step, toSteps } from "./steps.js";

const NAMED = /^([\w-]+)(?:@(\S+))?$/;

export interface Trajectory {
  steps: Step[];
  subagent_trajectories?: Trajectory[];
  [field: string]: unknown;
}

/** Returns a rollout's trajectories by file name. The first has the totals, the outcome and the side conversations. */
export function toTrajectories(result: RolloutResult, metadata: Metadata, media: MediaFiles): Map<string, Trajectory> {
  const prices = metadata.prices ?? {};
  const calls = factsOfCalls(result, prices);
  const { main, side } = conversationsOf(result);
  const agent = { ...agentOf(result, metadata), model_name: result.steering?.model ?? metadata.model ?? undefined };
  const convert = ({ entries }: Conversation, suffix: string): Trajectory => ({
    schema_version: "ATIF-v1.8",
    session_id: result.id,
    trajectory_id: result.id + suffix,
    agent,
    steps: toSteps(entries, calls, media),
  });
  const ofFirst = {
    final_metrics: totalsOf(result, prices),
    extra: outcomeOf(result, metadata),
    subagent_trajectories: side.length > 0 ? side.map((one, at) => convert(one, `.side-${at + 1}`)) : undefined,
  };
  return new Map(
    main.map((conversation, at) => [
      fileName(at),
      {
        ...convert(conversation, suffixOf(at)),
        agent: { ...agent, tool_definitions: result.tools ?? undefined },
        continued_trajectory_ref: at + 1 < main.length ? fileName(at + 1) : undefined,
        ...(at === 0 && ofFirst),
      },
    ]),
  );
}

/** The loop is rollpool's, unless the `harbor` built-in was given an installed agent. */
function agentOf(
  { state }: RolloutResult,
  { env_id, env_args, versions }: Metadata,
): { name: string; version: string } {
  const given = env_id === "harbor" ? env_args.agent : undefined;
  if (given === undefined) return { name: "rollpool", version: versions.rollpool };
  const [, name, version] = isObject(given) ? [null, given.name, given.version] : (NAMED.exec(String(given)) ?? []);
  return { name: String(name ?? "command"), version: String(version ?? state.agent_version ?? "unknown") };
}

function suffixOf(position: number): string {
  return position === 0 ? "" : `.cont-${position}`;
}

function fileName(position: number): string {
  return `trajectory${suffixOf(position)}.json`;
}

function outcomeOf(result: RolloutResult, { env_id, env_args }: Metadata): object {
  const { prompt, completion, tools, trajectory, token_usage, timing, before_scoring, ...outcome } = result;
  return { env_id, env_args, ...outcome };
}
