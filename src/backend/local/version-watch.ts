import type { Caller } from "../../records/call.js";

/**
 * Follows the policy's version for one call of a feed. It always has one question open with the caller, who answers
 * when the version changes. So a model call waits for nothing, and costs no message.
 */
export class VersionWatch {
  /** Resolves at the first answer. Until then, a request that has waited in a queue would show an old version. */
  readonly ready: Promise<void>;
  readonly #ending = new AbortController();
  #version = 0;

  constructor(caller: Caller) {
    this.ready = new Promise((resolve) => void this.#follow(caller, resolve));
  }

  readonly current = (): number => this.#version;

  /** A group's request may bring a new version before the caller's answer does. */
  raiseTo(version: number): void {
    this.#version = Math.max(this.#version, version);
  }

  close(): void {
    this.#ending.abort();
  }

  async #follow(caller: Caller, onAnswer: () => void): Promise<void> {
    let known: number | null = null;
    do {
      known = await caller.waitForVersion(known, this.#ending.signal);
      this.raiseTo(known ?? 0);
      onAnswer();
    } while (known !== null);
  }
}
