// How the environment's code is run, so that its blocks and its stray errors can be traced to their owner.
import type { Abort } from "../core/abort.js";
import type { GroupScope } from "./group-scope.js";
import type { HookOwner } from "./hook-timer.js";

export function runHook<T>({ loop, strays }: GroupScope, owner: HookOwner, code: () => T): T {
  return strays?.hasSeenAny ? strays.runHook(owner, () => loop.runHook(owner, code)) : loop.runHook(owner, code);
}

/** Settles with the work, or rejects on abort. It also aborts if a stray error has left the work unable to end. */
export function awaitHooks<T>(
  { strays }: GroupScope,
  owner: HookOwner,
  abort: Abort,
  start: () => Promise<T>,
): Promise<T> {
  return strays ? strays.race(abort, owner, start) : abort.race(start());
}
