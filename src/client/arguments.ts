import type { PoolSettings } from "../backend/pool/options.js";
import type { EnvToLoad } from "../backend/pool/supervisor.js";
import { RollpoolError } from "../core/errors.js";
import { isObject, type JsonObject, toJson } from "../core/json.js";
import { preview } from "../core/validation.js";
import { resolveEnv, withPython } from "../env/resolve.js";

/** Arguments are copied as JSON in process too, so that an environment gets the same ones everywhere. */
export function readArguments(args: unknown, maxDepth: number): JsonObject {
  const copy = toJson(args ?? {}, "args", maxDepth);
  if (isObject(copy)) return copy;
  throw new RollpoolError(
    "INVALID_OPTIONS",
    `An environment's arguments must be a JSON object (got ${Array.isArray(copy) ? "an array" : `a ${typeof copy}`}).`,
  );
}

export function readId(id: unknown, wayOut: string): string | URL {
  if ((typeof id === "string" && id !== "") || id instanceof URL) return id;
  throw new RollpoolError(
    "INVALID_OPTIONS",
    `An environment's id is a name, a path or a file URL (got ${preview(id)}).${wayOut}`,
  );
}

/** What each worker of a pool is to load. */
export async function envToLoad(
  id: unknown,
  given: unknown,
  { limits, python }: Pick<PoolSettings, "limits" | "python">,
): Promise<EnvToLoad> {
  const args = readArguments(given, limits.maxDepth);
  const wayOut = " Each worker loads the environment itself, so export a definition from a file.";
  return { env: withPython(await resolveEnv(readId(id, wayOut)), python), args };
}
