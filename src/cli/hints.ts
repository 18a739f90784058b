// Advice that only the command can give, because it names flags or shows what to type.
import type { HintId } from "../core/wording.js";

/** What is printed in place of each hint of the library. `value` is the data that came with the hint. */
const HINTS: Record<HintId, (value: string) => string> = {
  "add-replay": () => "Add --replay",
  "allow-host": () => " On rollpool serve, that is --allow-host.",
  "columns-example": () => ', as in "columns": {"question": "Problem"}',
  "dataset-as-plan": () => ` If it is a dataset, use qa -a '{"dataset": "FILE"}'.`,
  "name-model": () => "Name a model with -m, and its server with -b",
  "open-to-all": () => "add --open-to-all",
  // The command has no "client": its flags give the policy's settings one by one.
  "policy-client": () => "",
  "resume-first": () => "Resume it first, with -R",
  "resume-or-move": () => "Add -R to resume it, or choose another --run-dir",
  "scripted-policy": () => " For the scripted policy, leave out -b.",
  "start-node": (queue) => `Start one with: ${nodeCommand(queue)}`,
};
const HINTS_BY_ID = new Map(Object.entries(HINTS));

export function nodeCommand(queue: string): string {
  return `rollpool node ENV --redis URL --queue ${queue}`;
}

/** Returns undefined for a hint that only a later release knows. */
export function wordHint(id: string, value = ""): string | undefined {
  return HINTS_BY_ID.get(id)?.(value);
}

/** A saved rollout's error has only a code and a message, so the command's advice for it goes by the code. */
const ADVICE_BY_CODE = new Map([
  ["REPLAY_DIVERGED", "To score without a replay, run the evaluation with -C, and leave out --replay."],
  ["WORKER_STALLED", "If the environment needs that long, raise --stall-timeout."],
]);

export function adviceForCode(code: string): string | undefined {
  return ADVICE_BY_CODE.get(code);
}
