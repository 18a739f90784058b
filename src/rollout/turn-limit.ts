import { RollpoolError } from "../core/errors.js";

/** The `stop_condition` of an episode that has used all its turns. */
export const MAX_TURNS_REACHED = "max_turns_reached";

/** Counts an episode's turns. This is the only code that compares them with `maxTurns`. */
export class TurnLimit {
  readonly #maxTurns: number;
  #taken = 0;

  constructor(maxTurns: number) {
    this.#maxTurns = maxTurns;
  }

  get taken(): number {
    return this.#taken;
  }

  get isReached(): boolean {
    return this.#taken >= this.#maxTurns;
  }

  /** Takes one turn, or returns false if none is left. */
  take(): boolean {
    if (this.isReached) return false;
    this.#taken++;
    return true;
  }

  /** Takes a turn for each reply of a given completion, or throws if they do not all fit. */
  takeAll(replyCount: number): void {
    if (this.#taken + replyCount > this.#maxTurns) {
      throw new RollpoolError(
        "INVALID_INPUT",
        `The completion has ${replyCount} replies, but maxTurns is ${this.#maxTurns}. Raise that, or shorten the completion.`,
      );
    }
    this.#taken += replyCount;
  }
}
