/** Holds groups back, in order, while they would pass a limit that may change. One whole group always fits. */
export class Gate {
  inFlight = 0;
  readonly #limit: () => number;
  readonly #waiting: { size: number; open(): void }[] = [];

  constructor(limit: () => number) {
    this.#limit = limit;
  }

  fits(size: number): boolean {
    return this.inFlight === 0 || this.inFlight + size <= this.#limit();
  }

  /** A promise only if it has to wait. */
  enter(size: number): Promise<void> | undefined {
    if (this.#waiting.length > 0 || !this.fits(size)) return new Promise((open) => this.#waiting.push({ size, open }));
    this.inFlight += size;
    return undefined;
  }

  leave(size: number): void {
    this.inFlight -= size;
    for (let next = this.#waiting[0]; next && this.fits(next.size); next = this.#waiting[0]) {
      this.#waiting.shift();
      this.inFlight += next.size;
      next.open();
    }
  }
}
