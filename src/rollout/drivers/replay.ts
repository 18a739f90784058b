import { RollpoolError } from "../../core/errors.js";
import { canonicalJson } from "../../core/json.js";
import { type Message, textOf } from "../../records/messages.js";
import type { StoredResult } from "../../records/result.js";
import { wasCutOff } from "../conversation.js";
import type { Rollout } from "../rollout.js";

function diverged(what: string): RollpoolError {
  return new RollpoolError(
    "REPLAY_DIVERGED",
    `${what} differs when replayed, so a score would be of another episode. Make the environment repeatable from its seed, or save its state and score that.`,
  );
}

/** The endings that only a step gives. */
const STEP_ENDINGS = ["env_stopped", "no_tools_called"];

const same = (a: unknown, b: unknown): boolean => canonicalJson(a) === canonicalJson(b);

/** Runs the hooks again on a saved rollout's replies, and rejects unless they answer as they did then. */
export async function replaySaved(rollout: Rollout, saved: StoredResult, ending: string): Promise<void> {
  const { episode, group, trajectory } = rollout;
  const { completion } = saved;
  if (!endsWith(saved.prompt, await rollout.runHook("setup", () => episode.setUp()))) throw diverged("The opening");
  const endsCutOff = saved.is_truncated && saved.trajectory.at(-1)?.finish_reason === "length";
  const steps = trajectory.steps.filter(({ finish_reason }) => finish_reason !== "length");

  for (const [at, message] of completion.entries()) {
    // The last step has said it already.
    if (at < episode.completion.length) continue;
    episode.add([message]);
    const cutOff = wasCutOff(completion, at) || (endsCutOff && at === completion.length - 1);
    if (message.role !== "assistant" || cutOff || !group.spec.step) continue;
    const { messages, stop, reward } = await rollout.runHook("step", () => episode.step(message));
    const said = completion.slice(at + 1, at + 1 + messages.length);
    // A command's output has times and paths in it, and what is scored is the files.
    if (!group.spec.scoresWorkspace && !same(messages, said)) throw diverged(`The answer to completion[${at}]`);
    const goesOn = episode.completion.length < completion.length;
    if (stop === null ? !goesOn && STEP_ENDINGS.includes(ending) : goesOn) throw diverged("The episode's end");
    // Calls that wrote a summary lie between those that took a turn.
    const step = steps.splice(0, steps.findIndex(({ reply }) => same(reply, message)) + 1).at(-1);
    if (step) step.reward = reward;
  }
}

function endsWith(prompt: readonly Message[], opening: string | readonly Message[]): boolean {
  if (typeof opening !== "string") return same(prompt.slice(prompt.length - opening.length), opening);
  const last = textOf(prompt.at(-1) ?? { role: "user" });
  return last === opening || last.endsWith(`\n\n${opening}`);
}
