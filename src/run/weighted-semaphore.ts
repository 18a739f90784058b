import PQueue from "p-queue";
import type { SlotSource } from "./slot-ledger.js";

/**
 * Lets whole groups start, in the order asked, up to a number of rollouts. A group that is larger than the limit runs
 * alone. Runs, their sources and feeds all use this one limiter.
 */
export class WeightedSemaphore implements SlotSource {
  readonly #limit: () => number;
  /** Groups wait here in turn. Only the first watches for room, so a small group never overtakes a large one. */
  readonly #waiting = new PQueue({ concurrency: 1 });
  #inUse = 0;
  #wakeFirst: (() => void) | undefined;

  /** The limit may change. It is read again whenever rollouts are released. */
  constructor(limit: () => number) {
    this.#limit = limit;
  }

  /** How many rollouts hold a slot. */
  get inUse(): number {
    return this.#inUse;
  }

  /** Whether a group of this size would get its slots at once. */
  hasRoomFor(size: number): boolean {
    return this.#waiting.pending + this.#waiting.size === 0 && this.#fits(size);
  }

  /** Takes a group's slots. It returns a promise only if it has to wait for them. */
  acquire(size: number): Promise<void> | undefined {
    if (this.hasRoomFor(size)) {
      this.#inUse += size;
      return undefined;
    }
    return this.#waiting.add(async () => {
      await this.#until(() => this.#fits(size));
      this.#inUse += size;
    });
  }

  hasFreeSlot(): boolean {
    return this.#fits(1);
  }

  /** Takes a free slot ahead of the groups that wait. */
  takeOne(): void {
    this.#inUse++;
  }

  release(count: number): void {
    this.#inUse -= count;
    this.#wakeFirst?.();
  }

  /** Resolves once every group that has asked so far has run and released its slots. */
  idle(): Promise<void> {
    return this.#waiting.add(() => this.#until(() => this.#inUse === 0));
  }

  #fits(size: number): boolean {
    return this.#inUse === 0 || this.#inUse + size <= this.#limit();
  }

  async #until(isReady: () => boolean): Promise<void> {
    while (!isReady()) {
      await new Promise<void>((resolve) => {
        this.#wakeFirst = resolve;
      });
    }
  }
}
