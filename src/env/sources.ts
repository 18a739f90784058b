import { RollpoolError } from "../core/errors.js";
import { suggest } from "../core/validation.js";
import type { Controls } from "../records/session.js";
import type { EnvSpec } from "./definition.js";

/** Returns the environments that run rollouts: the sources of an `EnvGroup`, or else the environment itself. */
export function leavesOf(spec: EnvSpec): EnvSpec[] {
  return spec.sources ? [...spec.sources.values()] : [spec];
}

/** Returns the environment that runs these rows, which must all have the same source. */
export function specFor(spec: EnvSpec, members: readonly { row: { source: string | null } }[]): EnvSpec {
  if (!spec.sources) return spec;
  const names = [...spec.sources.keys()];
  const source = members[0]?.row.source ?? null;
  const refuse = (message: string): RollpoolError => new RollpoolError("INVALID_INPUT", message);
  if (members.some(({ row }) => row.source !== source)) {
    throw refuse("The inputs of one group must have one source. Use generate() for inputs from several.");
  }
  if (source === null) throw refuse(`An input to an EnvGroup needs a source: one of ${names.join(", ")}.`);
  const found = spec.sources.get(source);
  if (!found) throw refuse(`There is no source ${JSON.stringify(source)}.${suggest(source, names)}`);
  return found;
}

/**
 * Says how a trainer can step each source. An agent has no entry, because it runs its own loop.
 * Self-play has none either, because a session has only one player.
 */
export function controlsOf(spec: EnvSpec): Record<string, Controls> {
  const sources = spec.sources ?? new Map([["", spec]]);
  const steppable = [...sources].filter(([, { agent, actors }]) => !agent && !actors);
  return Object.fromEntries(
    steppable.map(([source, { step, tools, toolsVary, actions }]) => [
      source,
      {
        single_step: !step,
        tools,
        ...(toolsVary && { tools_vary: true }),
        action_schema: actions?.action_schema ?? null,
        observation_schema: actions?.observation_schema ?? null,
      },
    ]),
  );
}
