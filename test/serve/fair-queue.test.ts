import fc from "fast-check";
import { expect, test } from "vitest";
import { FairQueue, Lane, type Ticket } from "../../dist/src/serve/core/fair-queue.js";

const move = fc.record({ lane: fc.nat(3), size: fc.integer({ min: 1, max: 6 }), finish: fc.boolean() });

test("in any order of arrivals and finishes, nobody waits under their share, and each ticket starts once", () => {
  const property = fc.property(fc.array(move, { maxLength: 200, size: "max" }), (moves) => {
    const queue = new FairQueue(12);
    const lanes = [0, 1, 2, 3].map(() => ({ lane: new Lane(), running: [] as Ticket[] }));
    let [added, started] = [0, 0];
    for (const { lane: at, size, finish } of moves) {
      const { lane, running } = lanes[at];
      const ticket = { size, start: () => running.push(ticket) && started++ };
      if (finish && running.length > 0) queue.remove(lane, running.shift() as Ticket);
      else if (++added) queue.add(lane, ticket);
      const active = lanes.filter((one) => one.lane.running + one.lane.waiting.size > 0).length;
      for (const { lane: one } of lanes) {
        const [next] = one.waiting;
        if (next) expect(one.running > 0 && one.running + next.size > 12 / active).toBe(true);
        expect(one.running).toBeLessThanOrEqual(12);
      }
    }
    while (queue.running > 0)
      for (const { lane, running } of lanes) for (const one of running.splice(0)) queue.remove(lane, one);
    expect([started, queue.waiting]).toEqual([added, 0]);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});
