import type { Caller } from "../records/call.js";
import type { SlotNeed } from "../records/slots.js";
import type { Deadline } from "./deadline.js";

/**
 * Keeps the model calls of one `scoreGroup` entry within its group's slots. The rollouts gave theirs back as they ended,
 * so it asks for more while calls wait, and gives them back again as calls end.
 */
export class ScoringSlots {
  readonly #caller: Caller;
  /** The need of the whole group. */
  readonly #need: SlotNeed;
  readonly #deadline: Deadline;
  readonly #waiting: (() => void)[] = [];
  /** The slots that the group is known to hold. It always keeps one. */
  #held = 1;
  #running = 0;
  /** Present while the caller is being asked for slots. */
  #asking: AbortController | undefined;
  #isClosed = false;

  constructor(caller: Caller, need: SlotNeed, deadline: Deadline) {
    this.#caller = caller;
    this.#need = need;
    this.#deadline = deadline;
  }

  /** Makes a call once there is a slot for it. As for a rollout, that wait does not count towards the time limit. */
  async run<T>(call: () => Promise<T>): Promise<T> {
    this.#deadline.pause();
    await new Promise<void>((start) => {
      this.#waiting.push(start);
      this.#advance();
    });
    this.#deadline.resume();
    try {
      return await call();
    } finally {
      this.#running--;
      this.#advance();
    }
  }

  /** Stops asking for slots and giving them back. Calls that still wait go on in the slots that the group has. */
  close(): void {
    this.#isClosed = true;
    this.#asking?.abort();
  }

  #advance(): void {
    // With a slot for each rollout, the entry may make as many calls at once as it likes, as any hook may.
    const room = this.#held >= this.#need.needs ? this.#waiting.length : this.#held - this.#running;
    for (const start of this.#waiting.splice(0, room)) {
      this.#running++;
      start();
    }
    if (this.#isClosed) return;
    if (this.#waiting.length === 0) this.#giveBackSpare();
    else if (!this.#asking) void this.#askForSlots();
  }

  async #askForSlots(): Promise<void> {
    this.#asking = new AbortController();
    const { signal } = this.#asking;
    let has = 0;
    while (!signal.aborted) {
      has = await this.#caller.waitForSlots({ ...this.#need, has }, signal);
      // An answer that comes after slots were given back counts those too.
      if (signal.aborted) return;
      this.#held = Math.max(this.#held, has);
      this.#advance();
    }
  }

  #giveBackSpare(): void {
    const needs = Math.min(this.#held, Math.max(1, this.#running));
    if (!this.#asking && needs === this.#held) return;
    this.#asking?.abort();
    this.#asking = undefined;
    this.#held = needs;
    this.#caller.notify({ kind: "slots", groups: [{ ...this.#need, needs }] });
  }
}
