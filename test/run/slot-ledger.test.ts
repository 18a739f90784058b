// The caller's ledger and the workers' side of it, joined by channels whose messages arrive late or are lost with a worker.
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Abort } from "../../dist/src/core/abort.js";
import { cancelled } from "../../dist/src/core/errors.js";
import { runInSlots } from "../../dist/src/rollout/group-slots.js";
import { SlotLedger } from "../../dist/src/run/slot-ledger.js";
import { WeightedSemaphore } from "../../dist/src/run/weighted-semaphore.js";

const LIMIT = 8;
const SOURCE_LIMIT = 6;

class Simulation {
  readonly ledger = new SlotLedger();
  readonly all = new WeightedSemaphore(() => LIMIT);
  /** Groups with an even number are of a source that has a limit of its own. */
  readonly source = new WeightedSemaphore(() => SOURCE_LIMIT);
  readonly groups = [];
  /** Messages on their way. They may arrive in any order, and after their sender has died. */
  readonly messages: (() => void)[] = [];
  #nextGroup = 0;

  get running() {
    return this.groups.flatMap((group) => group.attempt.running.map((end) => ({ group, end })));
  }

  start(size: number) {
    const number = this.#nextGroup;
    const sources = number % 2 === 0 ? [this.source, this.all] : [this.all];
    if (!sources.every((source) => source.hasRoomFor(size))) return;
    this.#nextGroup++;
    for (const source of sources) void source.acquire(size);
    const group = { number, size, close: this.ledger.open(number, size, sources), attempt: undefined };
    this.groups.push(group);
    this.runAgain(group);
  }

  /** The group's attempt, if it has one, dies with its worker. */
  runAgain(group) {
    const attempt = { number: (group.attempt?.number ?? 0) + 1, running: [], started: 0, abort: new Abort() };
    group.attempt = attempt;
    const send = (deliver: () => void) => group.attempt === attempt && this.messages.push(deliver);
    const caller = {
      notify: ({ groups }) => send(() => this.ledger.reduce(groups)),
      // A dead worker's question is read before its replacement can ask one, so only the answer is late.
      waitForSlots: (request) =>
        new Promise((resolve) => void this.ledger.request(request).then((held) => send(() => resolve(held)))),
    };
    const job = () =>
      new Promise<void>((resolve) => {
        attempt.started++;
        const end = () => resolve(void attempt.running.splice(attempt.running.indexOf(end), 1));
        attempt.running.push(end);
      });
    const jobs = Array(group.size).fill(job);
    void runInSlots(jobs, { group: group.number, attempt: attempt.number }, caller, attempt.abort).then(() => {
      if (group.attempt !== attempt) return;
      if (!attempt.abort.reason) expect(attempt.started).toBe(group.size);
      this.groups.splice(this.groups.indexOf(group), 1);
      group.close();
    });
  }

  check() {
    const { running } = this;
    const ofSource = running.filter(({ group }) => group.number % 2 === 0);
    expect(running.length).toBeLessThanOrEqual(this.all.inUse);
    expect(ofSource.length).toBeLessThanOrEqual(this.source.inUse);
    expect(this.all.inUse).toBeLessThanOrEqual(LIMIT);
    expect(this.source.inUse).toBeLessThanOrEqual(SOURCE_LIMIT);
    expect(this.all.inUse).toBeGreaterThanOrEqual(this.groups.length);
    expect(this.all.inUse + this.ledger.givenBack).toBe(this.groups.reduce((sum, { size }) => sum + size, 0));
  }
}

const choose = <T>(items: T[], pick: number): T | undefined => items[pick % items.length];
const ACTIONS = {
  start: (run: Simulation, pick: number) => run.start(1 + (pick % SOURCE_LIMIT)),
  end: (run: Simulation, pick: number) => choose(run.running, pick)?.end(),
  deliver: (run: Simulation, pick: number) => run.messages.splice(pick % (run.messages.length || 1), 1)[0]?.(),
  repeat: (run: Simulation, pick: number) => choose(run.messages, pick)?.(),
  die: (run: Simulation, pick: number) => run.groups.length > 0 && run.runAgain(choose(run.groups, pick)),
  cancel: (run: Simulation, pick: number) => choose(run.groups, pick)?.attempt.abort.abort(cancelled()),
};
const action = fc.constantFrom("start", "start", "end", "end", "end", "deliver", "deliver", "repeat", "die", "cancel");

async function settle() {
  await nextTurn();
  await nextTurn();
}

test("under any order of ends, deaths and cancellations, no slot is exceeded, leaked or counted twice", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.tuple(action, fc.nat()), { minLength: 20, maxLength: 120, size: "max" }),
      async (steps) => {
        const run = new Simulation();
        for (const [name, pick] of steps) {
          ACTIONS[name](run, pick);
          await settle();
          run.check();
        }
        while (run.groups.length > 0) {
          // Something can always happen, so no group waits for ever.
          expect(run.running.length + run.messages.length).toBeGreaterThan(0);
          if (run.messages.length > 0) ACTIONS.deliver(run, 0);
          else ACTIONS.end(run, 0);
          await settle();
          run.check();
        }
        expect(run.all.inUse).toBe(0);
        expect(run.source.inUse).toBe(0);
      },
    ),
  );
});

test("a group that starts over gets free slots before a new group does", async () => {
  const run = new Simulation();
  run.start(4);
  for (let ended = 0; ended < 3; ended++) ACTIONS.end(run, 0);
  await settle();
  ACTIONS.deliver(run, 0);
  run.start(6);
  run.runAgain(run.groups[0]);
  const newGroup = run.all.acquire(1);
  for (let ended = 0; ended < 2; ended++) ACTIONS.end(run, 0);
  for (let turn = 0; turn < 5; turn++) {
    await settle();
    ACTIONS.deliver(run, 0);
  }
  expect(run.groups[0].attempt.running).toHaveLength(4);
  expect(await Promise.race([newGroup, nextTurn("waiting")])).toBe("waiting");
});
