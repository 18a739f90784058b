import fc from "fast-check";
import { expect, test } from "vitest";
import { ClientQueue, FairQueue, type QueuedRequest } from "../../dist/src/serve/core/fair-queue.js";

const CAPACITY = 12;
const move = fc.record({ clientIndex: fc.nat(3), rollouts: fc.integer({ min: 1, max: 6 }), finish: fc.boolean() });

function expectFairness(clients: ClientQueue[]) {
  const activeClients = clients.filter((client) => client.running + client.waiting.size > 0);
  for (const client of clients) {
    expect(client.running).toBeLessThanOrEqual(CAPACITY);
    const [next] = client.waiting;
    if (!next) continue;
    expect(client.running).toBeGreaterThan(0);
    expect(client.running + next.rollouts).toBeGreaterThan(CAPACITY / activeClients.length);
  }
}

test("in any order of arrivals and finishes, nobody waits under their share, and each request starts once", () => {
  const property = fc.property(fc.array(move, { maxLength: 200, size: "max" }), (moves) => {
    const queue = new FairQueue(CAPACITY);
    const clients = [0, 1, 2, 3].map(() => ({ client: new ClientQueue(), running: [] as QueuedRequest[] }));
    let added = 0;
    let started = 0;
    for (const { clientIndex, rollouts, finish } of moves) {
      const { client, running } = clients[clientIndex];
      const finished = finish ? running.shift() : undefined;
      if (finished) {
        queue.remove(client, finished);
      } else {
        const start = () => {
          running.push(request);
          started++;
        };
        const request = { rollouts, start };
        added++;
        queue.add(client, request);
      }
      expectFairness(clients.map(({ client }) => client));
    }
    while (queue.running > 0) {
      for (const { client, running } of clients) {
        for (const request of running.splice(0)) queue.remove(client, request);
      }
    }
    expect(started).toBe(added);
    expect(queue.waiting).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});
