import { count, duration } from "../../../analysis/report/text.js";
import { isLive, log, showStatus } from "../../terminal.js";
import { nameOfTask } from "./render.js";
import type { TaskReport } from "./report.js";

const REDRAW_MS = 250;
const LINE_MS = 10_000;
/** A check that ends sooner than this has its report to say everything. */
const QUIET_MS = 5000;

/** A live line on a terminal, and a line now and then elsewhere. It shows the time, since a task may take minutes. */
export class CheckProgress {
  readonly #total: number;
  readonly #startedAt = performance.now();
  readonly #timer = setInterval(() => this.#draw(), isLive ? REDRAW_MS : LINE_MS).unref();
  readonly #counts = { ok: 0, suspect: 0, error: 0, unchecked: 0 };
  #done = 0;

  constructor(total: number) {
    this.#total = total;
  }

  add(task: TaskReport): void {
    this.#done++;
    this.#counts[task.status]++;
    const finding = task.trials.find(({ status }) => status === task.status && status !== "ok");
    if (finding && performance.now() - this.#startedAt > QUIET_MS) log(`Task ${nameOfTask(task)}: ${finding.message}`);
  }

  #draw(): void {
    const { suspect, error } = this.#counts;
    const elapsed = duration(performance.now() - this.#startedAt);
    const line = `${count(this.#done)}/${count(this.#total)} tasks, ${count(suspect)} suspect, ${count(error)} with errors, after ${elapsed}`;
    if (isLive) showStatus(line.slice(0, Math.max(1, (process.stderr.columns || 80) - 1)));
    else log(line);
  }

  stop(): void {
    clearInterval(this.#timer);
    if (isLive) showStatus("");
  }
}
