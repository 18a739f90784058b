import type { StoredResult } from "../../records/result.js";

/** Each reward minus the mean of the scored ones; all null when fewer than two were scored. */
export function advantages(rewards: readonly (number | null)[]): (number | null)[] {
  const scored = rewards.filter((reward) => reward !== null);
  const [first] = scored;
  if (first === undefined || scored.length < 2) return rewards.map(() => null);
  // Summing differences keeps equal rewards at exactly zero advantage.
  const mean = first + scored.reduce((sum, reward) => sum + (reward - first), 0) / scored.length;
  return rewards.map((reward) => (reward === null ? null : reward - mean));
}

/** Turns a group's rewards into advantages, on each result, each of its actors and each of its steps. */
export function assignAdvantages(results: readonly StoredResult[]): void {
  assignTo(results);
  for (const name of actorsIn(results)) assignTo(results.flatMap(({ actors }) => actors?.[name] ?? []));
  for (const result of results) {
    for (const step of result.trajectory) {
      step.advantage = ((step.actor && result.actors?.[step.actor]) || result).advantage;
    }
  }
}

export function actorsIn(results: readonly Pick<StoredResult, "actors">[]): Set<string> {
  return new Set(results.flatMap(({ actors }) => (actors ? Object.keys(actors) : [])));
}

function assignTo(rivals: readonly Pick<StoredResult, "reward" | "advantage">[]): void {
  const values = advantages(rivals.map(({ reward }) => reward));
  for (const [index, rival] of rivals.entries()) rival.advantage = values[index] ?? null;
}
