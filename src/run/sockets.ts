import { RollpoolError } from "../core/errors.js";
import { option, words } from "../core/wording.js";
import { routesOf } from "../records/call.js";
import type { CallScope } from "./call-scope.js";

/** Each model call in flight takes a socket. Past the open-file limit, they would fail only once the run was under way. */
export function checkSockets({ backend, settings }: CallScope, inFlight: number): void {
  if (!routesOf(settings).some(({ via }) => via === "http")) return;
  const most = backend.maxSockets?.() ?? inFlight;
  if (inFlight <= most) return;
  throw new RollpoolError(
    "INVALID_OPTIONS",
    words`The limit on open files allows ${most} model calls at once, and this run would make ${inFlight}. Raise it with "ulimit -n", or lower ${option("maxConcurrent")}.`,
  );
}
