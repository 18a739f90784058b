import { count, oneLine } from "../../analysis/report/text.js";
import type { Progress } from "../../run/options.js";
import { LINE_MS, REDRAW_MS } from "../evaluate/progress-display.js";
import { progressBar, progressLine } from "../evaluate/progress-text.js";
import { isLive, log, showStatus } from "../terminal.js";

const MAX_NAME_LENGTH = 28;

interface RunningEntry {
  progress: Progress;
  startedAt: number;
  loggedDone: number;
}

/** A live bar for each running entry on a terminal, and a line for each now and then elsewhere. */
export class MatrixProgress {
  readonly #running = new Map<string, RunningEntry>();
  #runDir: string | undefined;
  #timer: NodeJS.Timeout | undefined;

  get runDir(): string | undefined {
    return this.#runDir;
  }

  start(dir: string): void {
    this.#runDir = dir;
    log(`Saving to ${dir}`);
    this.#timer = setInterval(() => this.#draw(), isLive ? REDRAW_MS : LINE_MS).unref();
  }

  update(name: string, progress: Progress): void {
    const entry = this.#running.get(name);
    if (entry) {
      entry.progress = progress;
      return;
    }
    this.#running.set(name, { progress, startedAt: performance.now(), loggedDone: -1 });
    const { resumed, total } = progress;
    if (resumed > 0) log(`${oneLine(name)}: resuming, with ${count(resumed)} of ${count(total)} rollouts`);
  }

  /** The entry's last figures stay on the screen, above the bars of the others. */
  end(name: string, outcome: "finished" | "stopped"): void {
    const entry = this.#running.get(name);
    if (!entry) return;
    this.#running.delete(name);
    if (isLive && this.#timer) this.#draw();
    log(`${oneLine(name)}: ${outcome}, ${progressLine({ ...entry.progress, slowed: undefined })}`);
  }

  #draw(): void {
    if (isLive) {
      showStatus(this.#bars().join("\n"));
      return;
    }
    for (const [name, entry] of this.#running) {
      const { progress, startedAt, loggedDone } = entry;
      if (progress.done === loggedDone && !progress.slowed) continue;
      log(`${oneLine(name)}: ${progressLine(progress, performance.now() - startedAt)}`);
      entry.loggedDone = progress.done;
    }
  }

  /** Lines that wrap, or that scroll off the screen, cannot be erased. */
  #bars(): string[] {
    const columns = process.stderr.columns || 80;
    const maxBars = Math.max(1, (process.stderr.rows || 24) - 2);
    // A letter outside ASCII may take two columns.
    const label = (name: string): string => oneLine(name, MAX_NAME_LENGTH).replace(/[^ -~…]/gu, "?");
    const width = Math.max(0, ...Array.from(this.#running.keys(), (name) => label(name).length)) + 2;
    const bars = Array.from(this.#running, ([name, { progress, startedAt }]) => {
      const bar = progressBar(progress, performance.now() - startedAt, columns - width);
      return `${label(name).padEnd(width)}${bar}`.slice(0, columns - 1);
    });
    return bars.length > maxBars ? [...bars.slice(0, maxBars), `and ${bars.length - maxBars} more`] : bars;
  }

  stop(): void {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    if (isLive) showStatus("");
  }
}
