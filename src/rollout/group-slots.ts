import type { Abort } from "../core/abort.js";
import type { Caller } from "../records/call.js";
import type { SlotNeed } from "../records/slots.js";

/** Tells one caller of the slots that its groups no longer need, in one notice for each turn of the event loop. */
class SlotNotices {
  readonly #caller: Caller;
  readonly #unsent = new Set<SlotNeed>();

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  add(need: SlotNeed): void {
    if (this.#unsent.size === 0) setImmediate(() => this.#send());
    this.#unsent.add(need);
  }

  #send(): void {
    // A group whose rollouts have all ended meanwhile is about to answer, and that frees its slots.
    const groups = [...this.#unsent].filter(({ needs }) => needs > 0).map((need) => ({ ...need }));
    this.#unsent.clear();
    if (groups.length > 0) this.#caller.notify({ kind: "slots", groups });
  }
}

const noticesByCaller = new WeakMap<Caller, SlotNotices>();

function noticesFor(caller: Caller): SlotNotices {
  const notices = noticesByCaller.get(caller) ?? new SlotNotices(caller);
  noticesByCaller.set(caller, notices);
  return notices;
}

/**
 * Runs a job for each rollout of a group within the group's slots, and gives each slot back when no job needs it.
 * A first attempt has all its slots. An earlier attempt may have given some back, so a later one asks for them.
 */
export function runInSlots(
  jobs: readonly (() => Promise<void>)[],
  { group, attempt }: Omit<SlotNeed, "needs">,
  caller: Caller,
  abort: Abort,
): Promise<unknown> {
  const need = { group, attempt, needs: jobs.length };
  const runToEnd = async (job: () => Promise<void>): Promise<void> => {
    await job();
    need.needs--;
    if (need.needs > 0) noticesFor(caller).add(need);
  };
  if (attempt === 1 || jobs.length === 1) return Promise.all(jobs.map(runToEnd));
  const unstarted = jobs.map((job) => () => runToEnd(job));
  return runAsSlotsCome(unstarted, abort, (has, signal) => caller.waitForSlots({ ...need, has }, signal));
}

/** Each slot that is granted runs one job after another, until none is left to start or the group is aborted. */
async function runAsSlotsCome(
  unstarted: (() => Promise<void>)[],
  abort: Abort,
  waitForMoreThan: (has: number, signal: AbortSignal) => Promise<number>,
): Promise<unknown> {
  const asking = new AbortController();
  const noMoreWanted = new Promise<number>((resolve) => asking.signal.addEventListener("abort", () => resolve(0)));
  abort.on(() => asking.abort());
  const useSlot = async (): Promise<void> => {
    for (let job = unstarted.shift(); job && !abort.reason; job = unstarted.shift()) {
      if (unstarted.length === 0) asking.abort();
      await job();
    }
  };
  const slots: Promise<void>[] = [];
  while (!asking.signal.aborted) {
    const held = await Promise.race([waitForMoreThan(slots.length, asking.signal), noMoreWanted]);
    while (slots.length < held && !asking.signal.aborted) slots.push(useSlot());
  }
  return Promise.all(slots);
}
