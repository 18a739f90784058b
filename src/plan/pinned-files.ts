import { isObject } from "../core/json.js";
import { type EnvDefinition, specOf, withSpec } from "../env/definition.js";
import { accessOf } from "../env/rollout-access.js";
import type { RunContext } from "../records/context.js";
import { filesHasherOf } from "../records/task-hashes.js";
import { refuseDrift } from "./drift.js";
import type { LoadedSource, Task } from "./sources.js";

/**
 * Makes each rollout fail if its task's files are no longer the frozen ones. A manifest is checked when its rows are
 * built, but a feed or a host goes on reading the files for days after that.
 */
export function withFilesPinned(env: EnvDefinition, source: LoadedSource, frozen: readonly Task[]): EnvDefinition {
  const pins = new Map(frozen.map(({ example_id, files_hash }) => [example_id, files_hash]));
  if (frozen.every(({ files_hash }) => files_hash === undefined)) return env;
  const spec = specOf(env, source.name);
  let rowsById: Map<unknown, unknown> | undefined;
  const setup = async (context: RunContext): Promise<unknown> => {
    const { example_id } = accessOf(context).row;
    rowsById ??= new Map((await source.rows()).map((row) => [isObject(row) ? row.example_id : undefined, row]));
    const hashFiles = filesHasherOf(rowsById.get(example_id));
    if (hashFiles && hashFiles() !== pins.get(example_id)) {
      refuseDrift([`task ${JSON.stringify(example_id)} of "${source.name}" has changed`]);
    }
    return spec.setup?.(context);
  };
  return withSpec(env.kind, { ...spec, setup });
}
