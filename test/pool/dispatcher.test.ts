import fc from "fast-check";
import { expect, test } from "vitest";
import type { DispatchRules } from "../../dist/src/backend/pool/dispatcher.js";
import { nth, SimulatedPool } from "./simulated-pool.js";

// A move is listed several times to make it more likely.
const USUAL = [
  ...(["healthy", "healthy", "poison", "mine", "lookup"] as const),
  ...(["due", "due", "due", "due", "due"] as const),
  ...(["late", "cancel", "recycle", "slow"] as const),
];
const FAULTS = ["kill", "failStart", "failStart", "failStart"] as const;
const SESSIONS = ["session", "session", "reset", "recycle", "due", "due", "due"] as const;
type Move = (typeof USUAL | typeof FAULTS | typeof SESSIONS)[number];

function scenarios(moves: readonly Move[]) {
  return fc.record({
    rules: fc.record({
      numWorkers: fc.integer({ min: 1, max: 4 }),
      maxAttempts: fc.integer({ min: 1, max: 3 }),
      maxGroups: fc.constantFrom(1, 3, undefined, undefined),
    }),
    traces: fc.boolean(),
    steps: fc.array(fc.tuple(fc.constantFrom(...moves), fc.nat(1000)), { maxLength: 150, size: "max" }),
  });
}

function play({ rules, traces, steps }: { rules: DispatchRules; traces: boolean; steps: [Move, number][] }) {
  const pool = new SimulatedPool(rules);
  for (const [move, pick] of steps) {
    const id = nth([...pool.workers.keys()], pick) ?? 0;
    const job = nth(pool.jobs, pick);
    const session = nth(pool.openSessions, pick);
    if (move === "healthy" || move === "poison" || move === "mine") pool.submit("group", move);
    else if (move === "lookup" || move === "session") pool.submit(move);
    else if (move === "reset" && session) pool.reset(session);
    else if (move === "due") nth(pool.dueEvents(traces), pick)?.();
    else if (move === "late") pool.answerLate(pick);
    else if (move === "cancel" && job?.outcomes.length === 0) pool.dispatcher.cancel(job);
    else if (move === "recycle") pool.dispatcher.recycle(id);
    else if (move === "slow") pool.dispatcher.stopAwaiting(id);
    else if (move === "kill") pool.die(id, nth([...(pool.workers.get(id)?.jobs ?? [])], pick));
    else if (move === "failStart" && pool.workers.get(id)?.ready === false) pool.die(id);
  }
  pool.settle(traces, (turn) => (steps[turn % steps.length]?.[1] ?? 0) + turn);
  return pool;
}

const seeded = { seed: 20_240_607, numRuns: 1000 };

test("in any order of events, each job settles once and the pool drains within its bounds", () => {
  fc.assert(
    fc.property(scenarios([...USUAL, ...FAULTS]), (scenario) => {
      const pool = play(scenario);
      expect(pool.jobs.filter(({ outcomes }) => outcomes.length !== 1)).toEqual([]);
      expect(pool.dispatcher.waiting).toBe(0);
      expect(pool.peakWorkers).toBeLessThanOrEqual(3 * scenario.rules.numWorkers);
      expect(pool.workers.size).toBeLessThanOrEqual(scenario.rules.numWorkers);
    }),
    seeded,
  );
});

test("whatever sessions stay open, every waiting job gets a worker, and the workers stay bounded", () => {
  fc.assert(
    fc.property(scenarios([...USUAL, ...FAULTS, ...SESSIONS]), (scenario) => {
      const { numWorkers } = scenario.rules;
      const pool = play(scenario);
      expect(pool.dispatcher.waiting).toBe(0);
      expect(pool.jobs.filter(({ outcomes }) => outcomes.length !== 1)).toEqual(pool.openSessions);
      expect(pool.workers.size).toBeLessThanOrEqual(3 * numWorkers);

      for (const session of pool.openSessions) pool.dispatcher.cancel(session);
      pool.settle();
      expect(pool.jobs.filter(({ outcomes }) => outcomes.length !== 1)).toEqual([]);
      expect(pool.peakWorkers).toBeLessThanOrEqual(6 * numWorkers);
      expect(pool.workers.size).toBeLessThanOrEqual(2 * numWorkers);
    }),
    seeded,
  );
});

test("recycling loses no session, and every worker that is due ends once the sessions reset", () => {
  fc.assert(
    fc.property(scenarios(["healthy", "lookup", "cancel", "slow", ...SESSIONS]), (scenario) => {
      const pool = play(scenario);
      const due = [...pool.dispatcher.workers.values()].filter((worker) => worker.isDueForRecycling);
      // A worker that had to wait for its turn to drain is left in the second round.
      for (let round = 0; round < 2; round++) {
        for (const session of pool.openSessions) pool.reset(session);
        pool.settle();
      }
      expect(due.filter(({ id }) => pool.workers.has(id))).toEqual([]);
      const uncancelled = pool.jobs.filter((job) => job.kind === "session" && !job.cancelled);
      expect(uncancelled).toEqual(pool.openSessions);
    }),
    seeded,
  );
});

test.each([
  ["without sessions", USUAL],
  ["beside sessions", [...USUAL, ...SESSIONS]],
])("when only environment code kills, poison is blamed and nothing else is, %s", (_, moves) => {
  fc.assert(
    fc.property(scenarios(moves), (scenario) => {
      const wanted = play(scenario).jobs.filter((job) => !job.cancelled && job.kind !== "session");
      expect(wanted.map(({ outcomes }) => outcomes)).toEqual(
        wanted.map(({ behaviour }) => [behaviour === "poison" ? "culprit" : "answered"]),
      );
    }),
    seeded,
  );
});

test("no session is lost to a group, since no worker is ever given both", () => {
  fc.assert(
    fc.property(scenarios([...USUAL, ...SESSIONS]), (scenario) => {
      const pool = play(scenario);
      const workersOf = (kind: string) => new Set(pool.sent.filter(({ job }) => job.kind === kind).map(({ id }) => id));
      const ranGroups = workersOf("group");
      expect([...workersOf("session")].filter((id) => ranGroups.has(id))).toEqual([]);
      expect(pool.jobs.filter(({ outcomes }) => outcomes.includes("session-lost"))).toEqual([]);
    }),
    seeded,
  );
});

const rules = { numWorkers: 2, maxAttempts: 2 };

test("sessions take the workers that a pool opened with", () => {
  const pool = new SimulatedPool(rules);
  pool.dispatcher.growTo(2);
  pool.settle();
  for (let count = 0; count < 4; count++) pool.submit("session");
  pool.dispatcher.growTo(1);
  expect([...pool.workers.values()].map(({ jobs }) => jobs.size)).toEqual([2, 2]);
});

test("failed starts back off, to a second at most", () => {
  const pool = new SimulatedPool(rules);
  pool.submit("group");
  pool.submit("group");
  pool.ready(1);
  for (let id = 2; id < 9; id++) {
    pool.die(id);
    expect([...pool.workers.keys()]).toEqual([1]);
    pool.resume();
  }
  expect(pool.pauses).toEqual([50, 100, 200, 400, 800, 1000, 1000]);
});

function failFiveStarts(pool: SimulatedPool) {
  for (let failures = 0; failures < 5; failures++) {
    pool.resume();
    pool.die(Math.max(...pool.workers.keys()));
  }
}

test("a job is refused when no worker can start, and only a session keeps the last one alive", () => {
  const pool = new SimulatedPool({ ...rules, numWorkers: 1 });
  const session = pool.submit("session");
  pool.settle();
  const group = pool.submit("group");
  failFiveStarts(pool);
  expect(group.outcomes).toEqual(["no-workers"]);
  expect(pool.openSessions).toEqual([session]);
});

test("a suspect is refused when no worker can start, and every living one has a session", () => {
  const pool = new SimulatedPool(rules);
  const session = pool.submit("session");
  const suspect = pool.submit("group", "poison");
  pool.ready(1);
  pool.ready(2);
  pool.die(2);
  failFiveStarts(pool);
  expect(suspect.outcomes).toEqual(["no-workers"]);
  expect(pool.openSessions).toEqual([session]);
});

test("a dead worker's jobs stop waiting for a replacement that is overdue", () => {
  const pool = new SimulatedPool(rules);
  for (let count = 0; count < 4; count++) pool.submit("group");
  pool.ready(1);
  pool.ready(2);
  pool.die(1);
  expect(pool.dispatcher.waiting).toBe(2);
  pool.dispatcher.stopAwaiting(3);
  expect(pool.workers.get(2)?.jobs.size).toBe(4);
});

test("a suspect that needs a new worker gets one, though a used extra worker is idle", () => {
  const pool = new SimulatedPool({ numWorkers: 1, maxAttempts: 1 });
  const readyAll = () => {
    for (const [id, { ready }] of pool.workers) if (!ready) pool.ready(id);
  };
  const startGroup = () => {
    pool.submit("group");
    readyAll();
    return pool.sent.at(-1) ?? expect.unreachable();
  };
  const finishGroup = () => {
    const { id, job } = startGroup();
    pool.answer(id, job);
  };
  // Two groups each die alone on a used worker: the first is isolated, and the second waits its turn.
  for (let suspect = 0; suspect < 2; suspect++) {
    finishGroup();
    pool.die(startGroup().id);
    pool.resume();
    readyAll();
  }
  finishGroup();
  expect(pool.dispatcher.waiting).toBe(1);
  pool.settle();
  expect(pool.jobs[1]?.outcomes).toEqual(["answered"]);
  expect(pool.jobs[3]?.outcomes).toEqual(["answered"]);
});
