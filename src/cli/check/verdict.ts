/** Each check in the order of the report, with the way out when it fails. */
const FIXES = {
  load: "Mend what the message names. Each worker loads the module itself, so it must not exit, wait for input or take a port.",
  rows: "Mend the row or the builder. Each row needs a prompt or a question, and only JSON values.",
  duplicates: "Drop the repeats, or tell them apart: give each row its own example_id, and a column that differs.",
  rebuild: "Make a new iterable inside the builder on each call, seed whatever is random, and sort what has no order.",
  replies:
    "A model can say anything. Return 0 for a reply that cannot be read; in a tool or a step, throw a ToolError.",
  baseline: "Run it with eval -m baseline -v to see the stack, and mend the hook that throws.",
  state:
    "Keep JSON data in that key, or give the value a toJSON method. If it is never saved, name those that are with -C.",
  seed: "Draw whatever is random from context.seed, and keep clocks, process ids and temporary paths out of results.",
  isolation:
    "Keep what changes in the state that setup returns, made afresh, and not in a variable that rollouts share.",
  survival:
    "Throw in place of exiting, await every promise, and bound every loop. If it is only slow, raise --timeout.",
};

/** The checks that only some environments get. They follow the others. */
const FURTHER_FIXES = {
  untouched: "Make the verifier fail until the work is done, or leave the task out. --all tries some cheats as well.",
};

type CheckName = keyof typeof FIXES | keyof typeof FURTHER_FIXES;

export interface Verdict {
  name: string;
  status: "passed" | "failed" | "skipped";
  message: string;
  fix: string | null;
}

export function passed(name: CheckName, message: string): Verdict {
  return { name, status: "passed", message, fix: null };
}

export function failed(name: CheckName, message: string): Verdict {
  return { name, status: "failed", message, fix: { ...FIXES, ...FURTHER_FIXES }[name] };
}

export function skipped(name: CheckName | "models", message: string): Verdict {
  return { name, status: "skipped", message, fix: null };
}

/** Every check in order. One that was never reached is skipped, because of `why`. */
export function complete(reached: readonly Verdict[], why: string): Verdict[] {
  const all = Object.keys(FIXES).map(
    (name): Verdict => reached.find((one) => one.name === name) ?? { name, status: "skipped", message: why, fix: null },
  );
  return [...all, ...reached.filter((one) => !all.includes(one))];
}
