import fc from "fast-check";
import { expect, test } from "vitest";
import { SourceMix } from "../../dist/src/run/feed/mix.js";
import { type Attempt, MAX_OUTRUNS, Schedule } from "../../dist/src/run/feed/schedule.js";
import { SourceSampler, type Turn } from "../../dist/src/run/feed/source-sampler.js";

const TIMEOUT = 5000;
const HANGS = Number.POSITIVE_INFINITY;

interface Source {
  name: string;
  groupSize: number;
  rows: number[];
  draw(): Turn;
}

/** What the trainer does between one batch and the next. */
interface TrainerStep {
  trainsFor: number;
  /** How many versions it then announces at once. */
  versions: number;
  /** Versions that it announces this long after it has asked for the next batch. */
  lateVersions: { after: number; count: number }[];
}

interface World {
  sources: { tasks: number; ratio: number }[];
  groupsPerBatch: number;
  maxOffPolicySteps: number;
  groupsAtOnce: number;
  shuffleSeed: number | undefined;
  /** How long a group takes, by its row and by how many groups started before it. */
  timeOf(row: number, started: number): number;
  steps: TrainerStep[];
}

/** Plays a feed and its trainer against a clock of its own. */
function simulate(world: World) {
  let rowCount = 0;
  const sources = world.sources.map(({ tasks }, index): Source => {
    const rows = Array.from({ length: tasks }, () => rowCount++);
    const sampler = new SourceSampler(Uint32Array.from(rows), world.shuffleSeed, 0);
    return { name: `s${index}`, groupSize: 1, rows, draw: () => sampler.draw(() => true) };
  });
  const ratios = new Map(sources.map((source, index) => [source, world.sources[index].ratio]));
  const schedule = new Schedule<Source, true>({
    mix: new SourceMix(ratios, world.groupsPerBatch),
    maxOffPolicySteps: world.maxOffPolicySteps,
    version: 0,
    nextBatchIndex: 0,
    sources: sources.map((source) => ({ source, credit: 0, pending: [] })),
  });
  const seen = { batches: [] as number[][], lags: [] as number[], timedOut: [] as number[], stale: 0, givenUp: 0 };
  const running = new Set<Attempt<Source, true>>();
  let events: { at: number; happen(): void }[] = [];
  /** Late announcements that a batch comes before are not made, so that one wait never has more than its own. */
  const late = new WeakSet<() => void>();
  let now = 0;
  let started = 0;
  let isWaiting = false;
  const after = (delay: number, happen: () => void) => events.push({ at: now + delay, happen });

  function start(attempt: Attempt<Source, true>) {
    const time = world.timeOf(attempt.draw.row, started++);
    running.add(attempt);
    after(Math.min(time, TIMEOUT), () => {
      running.delete(attempt);
      if (!schedule.isWanted(attempt)) return;
      if (time < TIMEOUT) return schedule.finish(attempt, true);
      seen.timedOut.push(attempt.draw.row);
      schedule.drop(attempt.draw);
    });
  }

  function announce(count: number) {
    for (const { attempt, isGivenUp } of schedule.announce(schedule.version + count)) {
      running.delete(attempt);
      seen.stale++;
      if (isGivenUp) seen.givenUp++;
    }
  }

  function ask() {
    isWaiting = true;
    schedule.ask();
  }

  ask();
  while (seen.batches.length < world.steps.length) {
    const spareBatches = Math.ceil(world.groupsAtOnce / world.groupsPerBatch);
    schedule.startGroups(spareBatches, () => (running.size < world.groupsAtOnce ? "free" : "none"), start);
    const groups = isWaiting ? schedule.take() : undefined;
    if (groups) {
      const { trainsFor, versions, lateVersions } = world.steps[seen.batches.length];
      isWaiting = false;
      seen.batches.push(groups.map(({ draw }) => draw.row));
      seen.lags.push(...groups.map(({ version }) => schedule.version - version));
      events = events.filter(({ happen }) => !late.has(happen));
      after(trainsFor, () => {
        announce(versions);
        ask();
        for (const { after: delay, count } of lateVersions) {
          const happen = () => announce(count);
          late.add(happen);
          after(delay, happen);
        }
      });
    }
    const next = events.sort((one, other) => one.at - other.at).shift();
    if (!next) throw new Error("The trainer waits, and nothing is running.");
    now = next.at;
    next.happen();
  }
  return { ...seen, sources, now };
}

const time = fc.oneof(fc.integer({ min: 1, max: 30 }), fc.integer({ min: 500, max: 3000 }));
const steadyStep = fc.record({ trainsFor: fc.nat(1000), versions: fc.constant(1), lateVersions: fc.constant([]) });
const oddStep = fc.record({
  trainsFor: fc.nat(1000),
  versions: fc.oneof(fc.nat(2), fc.nat(20)),
  lateVersions: fc.array(fc.record({ after: fc.nat(2000), count: fc.integer({ min: 1, max: 12 }) }), {
    maxLength: MAX_OUTRUNS - 1,
  }),
});

function worlds(step: fc.Arbitrary<TrainerStep>): fc.Arbitrary<World> {
  const times = fc.array(time, { minLength: 1, maxLength: 40 });
  return fc.record({
    sources: fc.array(fc.record({ tasks: fc.integer({ min: 1, max: 30 }), ratio: fc.integer({ min: 1, max: 5 }) }), {
      minLength: 1,
      maxLength: 3,
    }),
    groupsPerBatch: fc.integer({ min: 1, max: 8 }),
    maxOffPolicySteps: fc.oneof(fc.nat(2), fc.nat(12), fc.constant(1000)),
    groupsAtOnce: fc.integer({ min: 1, max: 40 }),
    shuffleSeed: fc.option(fc.nat(9), { nil: undefined }),
    timeOf: fc.oneof(
      times.map((byTask) => (row: number) => byTask[row % byTask.length]),
      times.map((byTurn) => (_: number, started: number) => byTurn[started % byTurn.length]),
    ),
    steps: fc.array(step, { minLength: 5, maxLength: 40 }),
  });
}

const countOf = (rows: number[], row: number) => rows.filter((one) => one === row).length;

test("after every batch each task is within one group of its due, whatever the reply times and the trainer", () => {
  const property = fc.property(worlds(fc.oneof(steadyStep, oddStep)), (world) => {
    const { batches, lags, sources, givenUp } = simulate(world);
    const totalRatio = world.sources.reduce((sum, { ratio }) => sum + ratio, 0);
    const gaps = { ofTask: 0, ofSource: 0 };
    const trained: number[] = [];
    for (const batch of batches) {
      trained.push(...batch);
      for (const [index, { rows }] of sources.entries()) {
        const counts = rows.map((row) => countOf(trained, row));
        const ofSource = counts.reduce((sum, count) => sum + count);
        const dueToSource = (trained.length * world.sources[index].ratio) / totalRatio;
        gaps.ofSource = Math.max(gaps.ofSource, Math.abs(ofSource - dueToSource));
        gaps.ofTask = Math.max(gaps.ofTask, ...counts.map((count) => Math.abs(count - ofSource / rows.length)));
      }
    }
    expect(gaps.ofTask).toBeLessThan(1);
    expect(gaps.ofSource).toBeLessThanOrEqual(1);
    expect(trained).toHaveLength(world.steps.length * world.groupsPerBatch);
    expect(Math.max(...lags)).toBeLessThanOrEqual(world.maxOffPolicySteps);
    expect(givenUp).toBe(0);
  });
  fc.assert(property, { numRuns: 1000 });
});

test("a trainer that makes one version from each batch has no group go stale", () => {
  fc.assert(
    fc.property(worlds(steadyStep), (world) => simulate(world).stale === 0),
    { numRuns: 500 },
  );
});

test("a task that hangs ends by its timeout, and has as many turns as the others", () => {
  const property = fc.property(worlds(fc.oneof(steadyStep, oddStep)), (given) => {
    fc.pre(given.sources[0].tasks > 1);
    const world = {
      ...given,
      timeOf: (row: number, started: number) => (row === 0 ? HANGS : given.timeOf(row, started)),
    };
    const { batches, timedOut, sources } = simulate(world);
    const counts = sources[0].rows.slice(1).map((row) => countOf(batches.flat(), row));
    expect(batches.flat()).not.toContain(0);
    expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
    expect(timedOut.length).toBeGreaterThanOrEqual(Math.max(...counts) - 1);
  });
  fc.assert(property, { numRuns: 300 });
});

const steady = (count: number, versions = 1): TrainerStep[] =>
  Array.from({ length: count }, () => ({ trainsFor: 10, versions, lateVersions: [] }));

const QUARTER_SLOW: World = {
  sources: [{ tasks: 400, ratio: 1 }],
  groupsPerBatch: 4,
  maxOffPolicySteps: 1,
  groupsAtOnce: 32,
  shuffleSeed: undefined,
  timeOf: (row) => (row % 4 === 0 ? 900 : 20),
  steps: steady(50),
};

test("slow tasks that are a quarter of the rows are a quarter of the batches, at one step off policy", () => {
  const rows = simulate(QUARTER_SLOW).batches.flat();
  expect(Math.abs(rows.filter((row) => row % 4 === 0).length - rows.length / 4)).toBeLessThanOrEqual(1);
});

test("quick groups go first while a slow one has versions left, and then its batch waits", () => {
  const world = { ...QUARTER_SLOW, groupsPerBatch: 1, maxOffPolicySteps: 2, steps: steady(4) };
  expect(simulate({ ...world, timeOf: (row) => (row === 0 ? 900 : 20) }).batches).toEqual([[1], [2], [0], [3]]);
});

test("the feed works less far ahead for a trainer that makes several versions from each batch", () => {
  const world = { ...QUARTER_SLOW, maxOffPolicySteps: 4 };
  const early = simulate({ ...world, steps: steady(12, 2) });
  expect(simulate({ ...world, steps: steady(60, 2) }).stale).toBe(early.stale);
});

test("a task that versions outrun again and again loses its turn, so that the trainer gets its batch", () => {
  const lateVersions = Array.from({ length: MAX_OUTRUNS }, (_, at) => ({ after: 100 * (at + 1), count: 1 }));
  const steps = [{ trainsFor: 0, versions: 1, lateVersions }, ...steady(1)];
  const world = { ...QUARTER_SLOW, groupsPerBatch: 1, maxOffPolicySteps: 0, steps };
  const { batches, givenUp } = simulate({ ...world, timeOf: (row) => (row === 1 ? 900 : 20) });
  expect(batches).toEqual([[0], [2]]);
  expect(givenUp).toBe(1);
});
