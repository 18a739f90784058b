import { expect, test } from "vitest";
import { healthOf } from "../../dist/src/backend/pool/health.js";
import { SimulatedPool } from "./simulated-pool.js";

test("a worker that answers but takes no work does not make a pool healthy", () => {
  const pool = new SimulatedPool({ numWorkers: 1, maxAttempts: 2 });
  const health = (silentId?: number) =>
    healthOf(pool.dispatcher, (id) => id !== silentId && pool.workers.get(id)?.ready === true);
  pool.submit("session");
  pool.settle();
  expect(health()).toBe("healthy");
  pool.dispatcher.recycle(1);
  expect(health(), "while the replacement starts").toBe("degraded");
  pool.die(2);
  expect(health(), "after the replacement failed to start").toBe("unhealthy");
  pool.settle();
  expect(health()).toBe("healthy");
  expect(health(3), "while only the draining worker answers").toBe("unhealthy");
});

test("a host with sessions stays in service while the worker for its groups starts, or is replaced", () => {
  const pool = new SimulatedPool({ numWorkers: 1, maxAttempts: 2 });
  const health = () => healthOf(pool.dispatcher, (id) => pool.workers.get(id)?.ready === true);
  pool.submit("session");
  pool.settle();
  pool.submit("group", "poison");
  expect(health(), "while the first worker for groups starts").toBe("healthy");
  pool.ready(2);
  pool.die(2);
  expect(health(), "after a row took that worker down").toBe("degraded");
  pool.settle();
  expect(health()).toBe("healthy");
});
