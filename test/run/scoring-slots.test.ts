import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Caller } from "../../dist/src/records/call.js";
import { Deadline, EventLoopMonitor } from "../../dist/src/rollout/deadline.js";
import { ScoringSlots } from "../../dist/src/rollout/scoring-slots.js";
import { SlotLedger } from "../../dist/src/run/slot-ledger.js";
import { WeightedSemaphore } from "../../dist/src/run/weighted-semaphore.js";

const SIZE = 4;
const LIMIT = 6;
const GROUPS = [0, 1, 2];
const steps = fc.array(fc.tuple(fc.constantFrom("call", "end", "up", "down"), fc.nat(11)), { size: "large" });

test("in any order of calls, ends and messages, the limit holds, every call runs, and spare slots go back", async () => {
  const property = fc.asyncProperty(steps, async (script) => {
    const limit = new WeightedSemaphore(() => LIMIT);
    const ledger = new SlotLedger();
    /** The messages on their way to the caller, and back. */
    const up: (() => void)[] = [];
    const down: (() => void)[] = [];
    const caller: Pick<Caller, "waitForSlots" | "notify"> = {
      waitForSlots: (request) =>
        new Promise((answer) => up.push(() => ledger.request(request).then((held) => down.push(() => answer(held))))),
      notify: (notice) => up.push(() => notice.kind === "slots" && ledger.reduce(notice.groups)),
    };
    const deadline = new Deadline(new EventLoopMonitor(), 60_000, () => {});
    deadline.clear();
    const groups = GROUPS.map((group) => {
      void limit.acquire(SIZE);
      ledger.open(group, SIZE, [limit]);
      ledger.reduce([{ group, attempt: 1, needs: 1 }]);
      return { unfinished: 0, slots: new ScoringSlots(caller as Caller, { group, attempt: 1, needs: SIZE }, deadline) };
    });
    const running: (() => void)[] = [];
    const call = async (group: (typeof groups)[number]) => {
      if (group.unfinished === SIZE) return;
      group.unfinished++;
      await group.slots.run(() => new Promise<void>((end) => running.push(end)));
      group.unfinished--;
    };
    const take = async (step: string, pick = 0) => {
      if (step === "call") void call(groups[pick % groups.length]);
      else if (step === "end") running.splice(pick % running.length, 1)[0]?.();
      else (step === "up" ? up : down).shift()?.();
      await nextTurn();
      expect(running.length).toBeLessThanOrEqual(limit.inUse);
      expect(limit.inUse).toBeLessThanOrEqual(LIMIT);
    };
    for (const [step, pick] of script) await take(step, pick);
    while (running.length + up.length + down.length > 0) {
      for (const step of ["up", "down", "end"]) await take(step);
    }
    expect(groups.map(({ unfinished }) => unfinished)).toEqual([0, 0, 0]);
    expect(limit.inUse).toBe(GROUPS.length);
  });
  await fc.assert(property);
});
