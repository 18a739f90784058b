import { cancelled } from "../../core/errors.js";
import type { Caller } from "../../records/call.js";
import type { Wrapper } from "../model-call.js";

/** The caller spaces permits, which is how one rate holds across all workers and machines. */
export function withRate(caller: Caller): Wrapper {
  return (next) => async (request, context) => {
    const { abort } = context;
    abort.throwIfAborted();
    const isGranted = await abort.race(caller.waitForPermit(abort.signal));
    if (!isGranted) throw cancelled();
    return next(request, context);
  };
}
