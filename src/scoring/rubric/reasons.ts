// A built-in scorer returns a bare number, so it leaves its reason on the context that it was given.

/** One installed copy's scorers may run in another's rubric, so the key names the version. */
const REASONS = Symbol.for("rollpool.reasons.1");

/** The key is enumerable, so a copy such as `{ ...context, answer }` shares the list. */
interface Collecting {
  [REASONS]?: string[];
}

/** Starts a new list for the rubric entry that is about to get this context. */
export function collectReasons(context: object): string[] {
  const reasons: string[] = [];
  (context as Collecting)[REASONS] = reasons;
  return reasons;
}

/**
 * The list that a scorer adds its reason to, as in `reasonsOf(context)?.push(reason)`. Outside a rubric there is none,
 * and the reason is then never put into words. An entry that returns a reason of its own replaces the list.
 */
export function reasonsOf(context: object): string[] | undefined {
  return (context as Collecting)[REASONS];
}
