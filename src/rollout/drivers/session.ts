import type { Json } from "../../core/json.js";
import type { Message } from "../../records/messages.js";
import type { Episode, Step } from "../episode.js";
import { MAX_TURNS_REACHED } from "../turn-limit.js";
import type { DrivenRollout, Driver } from "./driver.js";

export type Move =
  | { kind: "reply"; message: Message }
  | { kind: "action"; action: Json }
  /** Ends the episode as it stands. The environment does not answer the last message. */
  | { kind: "finish"; message: Message | undefined };

/** The trainer, as the driver sees it. */
export interface Trainer {
  /** Is shown the episode's start or its latest step, and resolves to the next move. */
  nextMove(shown: Step): Promise<Move>;
  /** Is shown the step that ended the episode. */
  showEnd(shown: Step): void;
}

const EMPTY_STEP: Step = { messages: [], observation: null, reward: null, refusal: null, stop: null };

/**
 * Plays an episode with a trainer's moves. The trainer may think for as long as it likes, so the clock stops while
 * the driver waits. The start, each step and the scoring each get the whole time limit.
 */
export function sessionDriver(trainer: Trainer): Driver {
  return { runsHooks: true, drive: (rollout) => drive(rollout, trainer) };
}

async function drive({ episode, clock, abort }: DrivenRollout, trainer: Trainer): Promise<string> {
  let step = await clock.charge(() => start(episode));
  while (step.stop === null) {
    abort.throwIfAborted();
    clock.stop();
    const move = await trainer.nextMove(step);
    abort.throwIfAborted();
    clock.start();
    step = await clock.charge(() => makeMove(episode, move));
  }
  abort.throwIfAborted();
  trainer.showEnd(step);
  clock.start();
  return step.stop;
}

async function start(episode: Episode): Promise<Step> {
  await episode.reset();
  const observation = await episode.observe();
  return { ...EMPTY_STEP, messages: episode.prompt, observation };
}

async function makeMove(episode: Episode, move: Move): Promise<Step> {
  if (move.kind === "finish") {
    if (move.message) episode.add([move.message]);
    return { ...EMPTY_STEP, stop: "completed" };
  }
  if (!episode.turns.take()) return { ...EMPTY_STEP, stop: MAX_TURNS_REACHED };
  if (move.kind === "reply") episode.add([move.message]);
  const step = await (move.kind === "reply" ? episode.step(move.message) : episode.act(move.action));
  // The trainer learns of the limit with its last step, so that it does not make a move in vain.
  if (step.stop === null && episode.turns.isReached) return { ...step, stop: MAX_TURNS_REACHED };
  return step;
}
