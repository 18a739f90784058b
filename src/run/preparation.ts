import type { UserNotice } from "../records/call.js";

/** A call that starts within this time says nothing. */
const QUIET_MS = 3000;
const REPEAT_MS = 5000;
const WATCH_MS = 250;

/** Says what a call is doing before its first group, if that takes long enough for a person to wonder. */
export class Preparation {
  readonly #notify: (notice: UserNotice) => void;
  #doing = "";
  #count: { done: number; total: number | null } | undefined;
  #nextNoticeAt = performance.now() + QUIET_MS;

  constructor(notify: (notice: UserNotice) => void) {
    this.#notify = notify;
  }

  /** `doing` begins a sentence, as in "Building the dataset". */
  async during<T>(doing: string, work: () => Promise<T>): Promise<T> {
    this.#doing = doing;
    this.#count = undefined;
    const watch = setInterval(() => this.#notifyIfDue(), WATCH_MS).unref();
    try {
      return await work();
    } finally {
      clearInterval(watch);
    }
  }

  /** Work that keeps the event loop to itself is heard from only through this. */
  update(doing: string, done: number, total: number | null): void {
    this.#doing = doing;
    this.#count = { done, total };
    this.#notifyIfDue();
  }

  #notifyIfDue(): void {
    const now = performance.now();
    if (now < this.#nextNoticeAt) return;
    this.#nextNoticeAt = now + REPEAT_MS;
    this.#notify({ code: "PREPARING", message: `${this.#doing}${this.#countText()}.` });
  }

  #countText(): string {
    if (!this.#count) return "";
    const { done, total } = this.#count;
    return `: ${withCommas(done)} ${total === null ? "so far" : `of ${withCommas(total)}`}`;
  }
}

/** `toLocaleString` would load locale data, which slows every start. */
function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}
