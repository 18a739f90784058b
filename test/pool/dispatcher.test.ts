import fc from "fast-check";
import { expect, test } from "vitest";
import { Dispatcher, type Job, type Rules } from "../../dist/src/backend/pool/dispatcher.js";

/** Poison kills its worker. A mine is answered, and kills its worker later. */
type Kind = "healthy" | "poison" | "mine";
interface TestJob extends Job {
  kind: Kind;
  outcomes: string[];
}

/** Stands where the workers would, and lets a test choose what they do next. */
class World {
  readonly jobs: TestJob[] = [];
  readonly workers = new Map<number, { ready: boolean; mined: boolean; jobs: Set<TestJob> }>();
  readonly sent: { id: number; job: TestJob; attempt: number }[] = [];
  readonly pauses: number[] = [];
  readonly dispatcher: Dispatcher<TestJob>;
  paused = false;
  peak = 0;

  constructor(rules: Rules) {
    this.dispatcher = new Dispatcher<TestJob>(rules, {
      start: (id) => {
        this.workers.set(id, { ready: false, mined: false, jobs: new Set() });
        this.peak = Math.max(this.peak, this.workers.size);
      },
      send: (id, job) => {
        const worker = this.workers.get(id);
        if (!worker?.ready || job.outcomes.length > 0) throw new Error("Sent a settled job, or to an unready worker.");
        worker.jobs.add(job);
        this.sent.push({ id, job, attempt: job.attempt });
      },
      retire: (id) => {
        if (this.workers.get(id)?.jobs.size !== 0) throw new Error("Retired a busy worker.");
        this.workers.delete(id);
      },
      pauseStarts: (ms) => {
        this.paused = true;
        this.pauses.push(ms);
      },
      drop: (job, why) => job.outcomes.push(why),
    });
  }

  submit(kind: Kind) {
    const history = { attempt: 0, deaths: 0, strikes: 0, buildDeaths: 0 };
    const job = { ...history, isGroup: true, needsDataset: true, cancelled: false, kind, outcomes: [] };
    this.jobs.push(job);
    this.dispatcher.submit(job);
  }

  ready(id: number) {
    Object.assign(this.workers.get(id) ?? {}, { ready: true });
    this.dispatcher.ready(id);
  }

  die(id: number, traced?: TestJob) {
    this.workers.delete(id);
    this.dispatcher.died(id, { building: false, traced });
  }

  resume() {
    this.paused = false;
    this.dispatcher.resumeStarts();
  }

  /** What is bound to happen sooner or later. */
  due(traces: boolean) {
    const moves: (() => void)[] = this.paused ? [() => this.resume()] : [];
    for (const [id, worker] of this.workers) {
      if (!worker.ready) moves.push(() => this.ready(id));
      if (worker.mined) moves.push(() => this.die(id));
      for (const job of worker.jobs) {
        moves.push(() => {
          if (job.kind === "poison") return this.die(id, traces ? job : undefined);
          worker.jobs.delete(job);
          worker.mined ||= job.kind === "mine";
          if (this.dispatcher.answered(id, job, job.attempt)) job.outcomes.push("answered");
        });
      }
    }
    return moves;
  }

  answerLate(pick: number) {
    const over = this.sent.filter(({ id, job }) => !this.workers.get(id)?.jobs.has(job));
    const late = nth(over, pick);
    if (late && this.dispatcher.answered(late.id, late.job, late.attempt)) late.job.outcomes.push("answered late");
  }
}

const nth = <T>(items: T[], pick: number) => items[pick % items.length];

const USUAL = [
  "healthy",
  "healthy",
  "poison",
  "mine",
  "due",
  "due",
  "due",
  "due",
  "due",
  "late",
  "cancel",
  "recycle",
  "slow",
] as const;
type Move = (typeof USUAL)[number] | "kill" | "failStart";

function scenarios(moves: readonly Move[]) {
  return fc.record({
    rules: fc.record({
      numWorkers: fc.integer({ min: 1, max: 4 }),
      maxAttempts: fc.integer({ min: 1, max: 3 }),
      maxGroups: fc.constantFrom(1, 3, Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY),
    }),
    traces: fc.boolean(),
    steps: fc.array(fc.tuple(fc.constantFrom(...moves), fc.nat(1000)), { maxLength: 150, size: "max" }),
  });
}

function play({ rules, traces, steps }: { rules: Rules; traces: boolean; steps: [Move, number][] }) {
  const world = new World(rules);
  for (const [move, pick] of steps) {
    const id = nth([...world.workers.keys()], pick) ?? 0;
    const job = nth(world.jobs, pick);
    if (move === "healthy" || move === "poison" || move === "mine") world.submit(move);
    else if (move === "due") nth(world.due(traces), pick)?.();
    else if (move === "late") world.answerLate(pick);
    else if (move === "cancel" && job?.outcomes.length === 0) world.dispatcher.cancel(job);
    else if (move === "recycle") world.dispatcher.recycle(id);
    else if (move === "slow") world.dispatcher.stopAwaiting(id);
    else if (move === "kill") world.die(id, nth([...(world.workers.get(id)?.jobs ?? [])], pick));
    else if (move === "failStart" && world.workers.get(id)?.ready === false) world.die(id);
  }
  for (let turn = 0, due = world.due(traces); due.length > 0; due = world.due(traces)) {
    if (++turn > 20_000) throw new Error("The pool never came to rest.");
    nth(due, (steps[turn % steps.length]?.[1] ?? 0) + turn)?.();
  }
  return world;
}

const seeded = { seed: 20_240_607, numRuns: 1000 };

test("in any order of events, each request settles once and the pool drains within its bounds", () => {
  fc.assert(
    fc.property(scenarios([...USUAL, "kill", "failStart", "failStart", "failStart"]), (scenario) => {
      const world = play(scenario);
      expect(world.jobs.filter(({ outcomes }) => outcomes.length !== 1)).toEqual([]);
      expect(world.dispatcher.waiting).toBe(0);
      expect(world.peak).toBeLessThanOrEqual(3 * scenario.rules.numWorkers);
      expect(world.workers.size).toBeLessThanOrEqual(scenario.rules.numWorkers);
    }),
    seeded,
  );
});

test("when only environment code kills, poison is found guilty and nothing else is", () => {
  fc.assert(
    fc.property(scenarios(USUAL), (scenario) => {
      const wanted = play(scenario).jobs.filter((job) => !job.cancelled);
      expect(wanted.map(({ outcomes }) => outcomes)).toEqual(
        wanted.map(({ kind }) => [kind === "poison" ? "guilty" : "answered"]),
      );
    }),
    seeded,
  );
});

const rules = { numWorkers: 2, maxAttempts: 2, maxGroups: Number.POSITIVE_INFINITY };

test("failed starts back off, to a second at most", () => {
  const world = new World(rules);
  world.submit("healthy");
  world.submit("healthy");
  world.ready(1);
  for (let id = 2; id < 9; id++) {
    world.die(id);
    expect([...world.workers.keys()]).toEqual([1]);
    world.resume();
  }
  expect(world.pauses).toEqual([50, 100, 200, 400, 800, 1000, 1000]);
});

test("a dead worker's requests stop waiting for a replacement that is overdue", () => {
  const world = new World(rules);
  for (let count = 0; count < 4; count++) world.submit("healthy");
  world.ready(1);
  world.ready(2);
  world.die(1);
  expect(world.dispatcher.waiting).toBe(2);
  world.dispatcher.stopAwaiting(3);
  expect(world.workers.get(2)?.jobs.size).toBe(4);
});

test("a suspect that needs an untouched worker gets one, though a used spare is idle", () => {
  const world = new World({ ...rules, numWorkers: 1, maxAttempts: 1 });
  const readyAll = () => {
    for (const [id, { ready }] of world.workers) if (!ready) world.ready(id);
  };
  const runOn = (kind: Kind) => {
    world.submit(kind);
    readyAll();
    return world.sent.at(-1)?.id ?? 0;
  };
  const finishNewest = () => {
    const { id, job, attempt } = world.sent.at(-1) ?? expect.unreachable();
    world.workers.get(id)?.jobs.delete(job);
    world.dispatcher.answered(id, job, attempt);
  };
  // Two groups each die alone on a used worker: the first is isolated, and the second waits its turn.
  for (let suspect = 0; suspect < 2; suspect++) {
    runOn("healthy");
    finishNewest();
    world.die(runOn("healthy"));
    world.resume();
    readyAll();
  }
  runOn("healthy");
  finishNewest();
  expect(world.dispatcher.waiting).toBe(1);
  for (let due = world.due(true); due.length > 0; due = world.due(true)) due[0]?.();
  expect([world.jobs[1]?.outcomes, world.jobs[3]?.outcomes]).toEqual([["answered"], ["answered"]]);
});
