import type { Slowdown } from "./model-queue.js";

/** A phrase for a line of progress. */
export function describeSlowdown(model: string, slowdown: Slowdown): string {
  if (slowdown.reason === "outage") return `waiting for ${model}, which is not answering`;
  const { limit, perMinute, isPaused } = slowdown;
  if (isPaused) return `paused by the rate limit or overload of ${model}`;
  if (Number.isFinite(perMinute)) return `rate-limited by ${model} to ${Math.round(perMinute)} calls a minute`;
  return Number.isFinite(limit) ? `rate-limited by ${model} to ${limit} at once` : `rate-limited by ${model}`;
}

export function seconds(ms: number): string {
  return `${Number((ms / 1000).toPrecision(3))} s`;
}
