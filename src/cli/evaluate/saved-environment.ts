// Finds the environment and the arguments that a saved run was made with.
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { JsonObject } from "../../core/json.js";
import { isRedacted } from "../../core/redact.js";
import { resolveEnv } from "../../env/resolve.js";
import type { Metadata } from "../../records/metadata.js";
import { UsageError } from "../usage-error.js";

/** The folder from which the run's `env_id`, and any path in its arguments, mean what they did. */
export async function homeOf(dir: string, { env_id, env_hash, working_dir, path_to_save }: Metadata): Promise<string> {
  // Its id is then only its kind, which may also be the name of a built-in.
  if (env_hash === null)
    throw new UsageError("This run was made from a definition that came from no file. Name its file with --env.");
  const [here, there] = [process.cwd(), resolve(dir, working_dir ?? process.cwd())];
  // Only Python can find a module, and it looks first in the folder that it is run from.
  if (env_id.startsWith("py:")) return path_to_save === dir && existsSync(there) ? there : here;
  const [fromHere, fromThere] = [await fileOf(env_id, here), await fileOf(env_id, there)];
  if (fromHere && fromThere && fromHere !== fromThere) {
    throw new UsageError(
      `The run's environment "${env_id}" is ${fromThere} from where it was made, and ${fromHere} from here. Choose one with --env.`,
    );
  }
  // The way back from a run that has moved may lead anywhere.
  if (fromThere && (!fromHere || path_to_save === dir)) return there;
  if (fromHere) return here;
  const tried = [...new Set([here, there])].join(" or ");
  throw new UsageError(`The run's environment "${env_id}" is not found from ${tried}. Name it with --env.`);
}

async function fileOf(id: string, from: string): Promise<string | undefined> {
  const found = existsSync(from) ? await resolveEnv(id, from).catch(() => undefined) : undefined;
  return found && realpathSync(found.plan ?? found.file);
}

/** The run's arguments, with `changes` over them. A null takes one out. */
export function argumentsOf({ env_args }: Metadata, changes: JsonObject = {}): JsonObject {
  const hidden = Object.entries(env_args).flatMap(([name, value]) =>
    isRedacted(value) && !Object.hasOwn(changes, name) ? JSON.stringify(name) : [],
  );
  if (hidden.length > 0)
    throw new UsageError(`A run saves no credential, so give these arguments again with -a: ${hidden.join(", ")}.`);
  return Object.fromEntries(Object.entries({ ...env_args, ...changes }).filter(([name]) => changes[name] !== null));
}
