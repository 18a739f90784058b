// A group runs whole, in one process, and is saved as one block. These checks refuse one that cannot be, before any call.
import { RollpoolError } from "../core/errors.js";
import type { Limits } from "../core/limits.js";
import { option, words } from "../core/wording.js";
import { socketsPerProcess } from "../model/open-files.js";
import type { Backend } from "../records/backend.js";
import { type CallSettings, routesOf } from "../records/call.js";

/** About what a short rollout's record holds besides its row. */
const RECORD_BYTES = 1024;
const SMALLER_GROUPS = words`make the groups smaller (${option("rolloutsPerExample")})`;

let knownSockets: number | undefined;

interface CallParts {
  backend: Backend;
  settings: Pick<CallSettings, "policy" | "replicas" | "models">;
}

/** All the rollouts of a group call their models at once, whatever the limit on concurrency. */
export function checkGroupSize({ backend, settings }: CallParts, size: number): void {
  const routes = routesOf(settings);
  const { maxGroupSize } = backend.limits;
  if (routes.length > 0 && size > maxGroupSize) {
    throw new RollpoolError(
      "LIMIT_EXCEEDED",
      words`A group of ${size} rollouts is more than the ${maxGroupSize} that may call a model together (limits.maxGroupSize). Raise that, or ${SMALLER_GROUPS}.`,
    );
  }
  knownSockets ??= socketsPerProcess();
  if (size > knownSockets && routes.some((route) => route.via === "http" && !backend.callsElsewhere?.(route))) {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      words`The limit on open files allows one process ${knownSockets} model calls at once, and a group would make ${size}. Raise it with "ulimit -n", or ${SMALLER_GROUPS}.`,
    );
  }
}

/** Each rollout's result holds its row, so a group's results are at least as long as `rowsLength`. */
export function checkGroupResults(subject: string, rowsLength: number, size: number, { maxGroupBytes }: Limits): void {
  const leastBytes = rowsLength + size * RECORD_BYTES;
  if (leastBytes <= maxGroupBytes) return;
  throw new RollpoolError(
    "LIMIT_EXCEEDED",
    words`${subject} would give at least ${leastBytes} bytes of results in its ${size} rollouts, and a group holds ${maxGroupBytes} (limits.maxGroupBytes). Raise that, or ${SMALLER_GROUPS}.`,
  );
}
