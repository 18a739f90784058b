import PQueue from "p-queue";
import type { Caller } from "../records/call.js";
import type { SlotNeed } from "../records/slots.js";
import type { Deadline } from "./deadline.js";

/**
 * Keeps the model calls of one `scoreGroup` entry within its group's slots. The rollouts gave theirs back as they ended,
 * so only one is certain. The first call that has to wait asks for the others again.
 */
export class ScoringSlots {
  readonly #caller: Caller;
  readonly #need: SlotNeed;
  readonly #deadline: Deadline;
  readonly #calls = new PQueue({ concurrency: 1 });
  readonly #asking = new AbortController();
  #hasAsked = false;

  constructor(caller: Caller, need: SlotNeed, deadline: Deadline) {
    this.#caller = caller;
    this.#need = need;
    this.#deadline = deadline;
  }

  /** Makes a call once there is a slot for it. As for a rollout, that wait does not count towards the time limit. */
  run<T>(call: () => Promise<T>): Promise<T> {
    if (!this.#hasAsked && this.#calls.pending > 0) void this.#askForSlots();
    this.#deadline.pause();
    return this.#calls.add(() => {
      this.#deadline.resume();
      return call();
    });
  }

  /** Asks for no more slots. Calls that still wait go on in those that the group has. */
  close(): void {
    this.#asking.abort();
  }

  async #askForSlots(): Promise<void> {
    this.#hasAsked = true;
    const { signal } = this.#asking;
    for (let has = 0; has < this.#need.needs; ) {
      has = await this.#caller.waitForSlots({ ...this.#need, has }, signal);
      if (signal.aborted) return;
      this.#calls.concurrency = Math.max(1, has);
    }
    // With a slot for each rollout, the entry may make as many calls at once as it likes, as any hook may.
    this.#calls.concurrency = Number.POSITIVE_INFINITY;
  }
}
