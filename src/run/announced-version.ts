/** The policy's version as a trainer last announced it, and the workers that wait to hear of the next. */
export class AnnouncedVersion {
  readonly #waiting = new Set<() => void>();
  #version = 0;

  set(version: number): void {
    if (version === this.#version) return;
    this.#version = version;
    for (const wake of [...this.#waiting]) wake();
  }

  /** Resolves to the version once it is not the `known` one, or to null if the signal aborts first. */
  after(known: number | null, signal: AbortSignal): Promise<number | null> {
    if (signal.aborted) return Promise.resolve(null);
    if (known !== this.#version) return Promise.resolve(this.#version);
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener("abort", wake);
        resolve(signal.aborted ? null : this.#version);
      };
      this.#waiting.add(wake);
      signal.addEventListener("abort", wake);
    });
  }
}
