// Decides when a Python process has stalled.
import type { Status } from "./status.js";

/** Python code often waits without yielding, for a subprocess or a server. That may take this many times the limit. */
const WAITING_ALLOWANCE = 10;

/** A time during which the event loop has begun no new callback. */
export interface Stretch {
  /** The status at its start. */
  start: Status;
  ms: number;
}

/** Returns the stretch after another `tickMs`. An idle process is blocked if it is frozen while an answer is due. */
export function extendStretch(stretch: Stretch, status: Status, tickMs: number, isAnswerDue: boolean): Stretch {
  const isBlocked = status.runningCall !== 0 || (isAnswerDue && status.samples === stretch.start.samples);
  const goesOn = isBlocked && !status.isBuilding && status.callbacks === stretch.start.callbacks;
  return goesOn ? { start: stretch.start, ms: stretch.ms + tickMs } : { start: status, ms: 0 };
}

export function hasStalled({ start, ms }: Stretch, status: Status, limitMs: number): boolean {
  const computedMs = ms - (status.waitedMs - start.waitedMs);
  return computedMs > limitMs || ms > WAITING_ALLOWANCE * limitMs;
}
