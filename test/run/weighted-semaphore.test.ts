import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { WeightedSemaphore } from "../../dist/src/run/weighted-semaphore.js";

const step = fc.oneof(
  fc.record({ op: fc.constant("acquire"), value: fc.integer({ min: 1, max: 12 }) }),
  fc.record({ op: fc.constant("release"), value: fc.nat() }),
  fc.record({ op: fc.constant("limit"), value: fc.integer({ min: 1, max: 10 }) }),
);

test("groups start in order, within the limit or alone, and every slot comes back", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 60 }), async (steps) => {
      let limit = 8;
      const semaphore = new WeightedSemaphore(() => limit);
      const sizes: number[] = [];
      const started: number[] = [];
      const running: number[] = [];
      const start = (group: number) => {
        started.push(group);
        running.push(sizes[group]);
      };
      const releaseOne = (pick: number) => semaphore.release(running.splice(pick % running.length, 1)[0]);

      for (const { op, value } of steps) {
        const startedBefore = started.length;
        if (op === "limit") limit = value;
        if (op === "release" && running.length > 0) releaseOne(value);
        if (op === "acquire") {
          const group = sizes.push(value) - 1;
          const waiting = semaphore.acquire(value);
          if (waiting) void waiting.then(() => start(group));
          else start(group);
        }
        await nextTurn();
        expect(semaphore.inUse).toBe(running.reduce((sum, size) => sum + size, 0));
        if (started.length > startedBefore && running.length > 1) expect(semaphore.inUse).toBeLessThanOrEqual(limit);
      }

      let isIdle = false;
      void semaphore.idle().then(() => (isIdle = true));
      while (running.length > 0) {
        expect(isIdle).toBe(false);
        releaseOne(0);
        await nextTurn();
      }
      await nextTurn();
      expect(isIdle).toBe(true);
      expect(started).toEqual(sizes.map((_, group) => group));
    }),
  );
});

test("a small group does not overtake a large one that waits", () => {
  const semaphore = new WeightedSemaphore(() => 4);
  expect(semaphore.acquire(3)).toBeUndefined();
  expect(semaphore.hasRoomFor(1)).toBe(true);
  expect(semaphore.acquire(4)).toBeInstanceOf(Promise);
  expect(semaphore.hasRoomFor(1)).toBe(false);
});
