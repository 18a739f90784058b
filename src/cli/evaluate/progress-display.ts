import type { Progress } from "../../run/options.js";
import { isLive, log, showStatus } from "../terminal.js";
import { progressBar, progressLine } from "./progress-text.js";

export const REDRAW_MS = 100;
export const LINE_MS = 5000;

/** A live bar on a terminal, and a line now and then elsewhere. A timer draws, so `update` costs a group nothing. */
export class ProgressDisplay {
  #latest: Progress | undefined;
  #startedAt = 0;
  #loggedDone = -1;
  #timer: NodeJS.Timeout | undefined;

  get runDir(): string | undefined {
    return this.#latest?.runDir ?? undefined;
  }

  readonly update = (progress: Progress): void => {
    // A resumed run reports once, when it has counted what it keeps.
    const first = this.#latest === undefined;
    this.#latest = progress;
    if (!first) return;
    this.#startedAt = performance.now();
    const { resumed, total, runDir } = progress;
    log(resumed > 0 ? `Resuming ${runDir}, which has ${resumed} of ${total} rollouts.` : `Saving to ${runDir}`);
    this.#timer = setInterval(() => this.#draw(), isLive ? REDRAW_MS : LINE_MS).unref();
    if (isLive) this.#draw();
  };

  #draw(): void {
    const progress = this.#latest;
    if (!progress) return;
    const elapsedMs = performance.now() - this.#startedAt;
    if (isLive) showStatus(progressBar(progress, elapsedMs, process.stderr.columns || 80));
    else if (progress.done !== this.#loggedDone || progress.slowed) log(progressLine(progress, elapsedMs));
    this.#loggedDone = progress.done;
  }

  stop(): void {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    if (isLive) showStatus("");
    else this.#draw();
  }
}
