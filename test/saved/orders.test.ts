// Drives the parts that a worker, a pool and a run use for saved replies, in any order and without processes.
// Every rollout sends the same few requests, so only its identity keeps its replies from the others.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { PendingReplies } from "../../dist/src/backend/protocol/pending-replies.js";
import { readOutcome } from "../../dist/src/model/outcome.js";
import { GroupReplies, ReplySaver } from "../../dist/src/model/saved/group-replies.js";
import type { RolloutReplies } from "../../dist/src/model/saved/rollout-replies.js";
import { withSavedReplies } from "../../dist/src/model/wrappers/saved-replies.js";
import type { SavedReply } from "../../dist/src/records/saved-replies.js";
import { ReplyLog } from "../../dist/src/store/reply-log.js";
import { completion } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

const GROUP_SIZE = 2;
const CONVERSATIONS = [["a"], ["a", "b"], ["a", "c"], ["b"]];

const group = fc.nat(1);
const rollout = fc.nat(GROUP_SIZE - 1);
const step = fc.oneof(
  { weight: 12, arbitrary: fc.record({ does: fc.constant("ask"), group, rollout, request: fc.nat(3) }) },
  { weight: 1, arbitrary: fc.record({ does: fc.constant("fail"), group, rollout }) },
  { weight: 2, arbitrary: fc.record({ does: fc.constantFrom("end", "end with an error"), group }) },
  { weight: 2, arbitrary: fc.record({ does: fc.constant("save") }) },
  {
    weight: 5,
    arbitrary: fc.record({ does: fc.constantFrom("worker exits", "kill worker", "cancel", "kill caller", "new run") }),
  },
);

/** One reply that the model gave. Its number is its text, and its count of prompt tokens. */
interface Purchase {
  owner: string;
  isSaved: boolean;
  isWithdrawn: boolean;
  timesCounted: number;
}

interface Attempt {
  replies: GroupReplies;
  rollouts: { replies: RolloutReplies; used: number[]; asked: number[]; hasFailed: boolean }[];
}

class World {
  readonly purchases: Purchase[] = [];
  readonly #dir: string;
  #runNumber = 0;
  #journal = new Map<number, Buffer>();
  #blockCount = 0;
  /** The groups that have ended since the caller started, and those that never run again. */
  #ended = new Set<number>();
  #succeeded = new Set<number>();
  #log!: ReplyLog;
  #pool!: PendingReplies<number>;
  #requests = new Map<number, { op: "run_group"; body: { call_id: string; group: object } }>();
  #saver = new ReplySaver();
  #attempts = new Map<number, Attempt>();

  constructor(dir: string) {
    this.#dir = dir;
    this.#startCaller();
  }

  #startCaller() {
    const run = { dir: this.#dir, runId: `run${this.#runNumber}`, journal: { read: (at) => this.#journal.get(at) } };
    this.#log = new ReplyLog(run, { maxBytes: 2 ** 20, clean: (body) => body, onNotice: expect.unreachable });
    this.#pool = new PendingReplies(2 ** 20, expect.unreachable);
    this.#requests.clear();
    this.#ended = new Set(this.#succeeded);
  }

  #attemptAt(group: number): Attempt {
    const running = this.#attempts.get(group);
    if (running) return running;
    const isRetry = this.#requests.has(group);
    const asked = { kind: "play_row", group, replies: this.#log.get(group) };
    const request = this.#requests.get(group) ?? { op: "run_group", body: { call_id: "call", group: asked } };
    this.#requests.set(group, request);
    const replies = new GroupReplies(this.#saver, {
      name: `run${this.#runNumber}-${group}`,
      saved: this.#pool.addTo(group, request).body.group.replies ?? [],
      isRetry,
      maxFrameBytes: 4096,
      secrets: () => [],
      save: (update) => {
        for (const reply of update.added) this.#purchaseOf(reply).isSaved = true;
        this.#pool.receive(group, request, update);
        this.#log.add(group, update);
        if (update.withdrawn.length === 0) return;
        for (const reply of this.#log.get(group) ?? []) this.#purchaseOf(reply).isWithdrawn = reply.body === null;
      },
    });
    const rollouts = Array.from({ length: GROUP_SIZE }, (_, index) => ({
      replies: replies.forRollout(index, () => null),
      used: [],
      asked: [],
      hasFailed: false,
    }));
    this.#attempts.set(group, { replies, rollouts });
    return { replies, rollouts };
  }

  #purchaseOf({ usage }: SavedReply): Purchase {
    return this.purchases[(usage?.prompt_tokens ?? 0) - 1];
  }

  async ask(group: number, index: number, which: number) {
    if (this.#ended.has(group)) return;
    const { replies, used, asked, hasFailed } = this.#attemptAt(group).rollouts[index];
    if (hasFailed) return;
    asked.push(which);
    const sample = asked.filter((earlier) => earlier === which).length;
    const owner = `run ${this.#runNumber}, group ${group}, rollout ${index}, request ${which}, sample ${sample}`;
    const couldReplay = this.purchases.some(
      (one, at) => one.owner === owner && one.isSaved && !one.isWithdrawn && !one.timesCounted && !used.includes(at),
    );
    const request = { model: "m", messages: CONVERSATIONS[which].map((content) => ({ role: "user", content })) };
    const buy = async () => {
      expect(couldReplay, "a saved reply was bought again").toBe(false);
      const number = this.purchases.push({ owner, isSaved: false, isWithdrawn: false, timesCounted: 0 });
      const body = JSON.stringify(completion(String(number), {}, { usage: { prompt_tokens: number } }));
      return readOutcome({ kind: "reply", status: 200, headers: {}, body }, request);
    };
    const saved = { replies, call: replies.begin("policy", request) };
    const { reply } = await withSavedReplies("m")(buy)(request, { saved });
    const at = Number(reply.message.content) - 1;
    expect(this.purchases[at]).toMatchObject({ owner, isWithdrawn: false, timesCounted: 0 });
    expect(used).not.toContain(at);
    used.push(at);
  }

  fail(group: number, index: number) {
    if (this.#ended.has(group)) return;
    const rollout = this.#attemptAt(group).rollouts[index];
    rollout.hasFailed = true;
    rollout.replies.withdrawSuspects();
  }

  end(group: number, hasError: boolean) {
    if (this.#ended.has(group)) return;
    const { replies, rollouts } = this.#attemptAt(group);
    replies.close();
    for (const { used, replies } of rollouts) {
      for (const at of used) this.purchases[at].timesCounted++;
      for (const reply of replies.unused) this.#purchaseOf(reply).timesCounted++;
    }
    this.#attempts.delete(group);
    this.#pool.forget(group);
    this.#journal.set(group, Buffer.from(`block ${this.#blockCount++}`));
    this.#log.forget(group);
    this.#ended.add(group);
    if (!hasError) this.#succeeded.add(group);
  }

  save() {
    this.#saver.saveAll();
  }

  killWorker() {
    for (const { replies } of this.#attempts.values()) replies.close();
    this.#attempts.clear();
    this.#saver = new ReplySaver();
  }

  /** Closing the log stands for the writes that a killed caller had already made. */
  restartCaller() {
    this.killWorker();
    this.#log.close();
    this.#startCaller();
  }

  /** The earlier run is abandoned, so nobody counts what it had saved. */
  startNewRun() {
    for (const purchase of this.purchases) purchase.isSaved = false;
    this.#runNumber++;
    this.#journal = new Map();
    this.#succeeded = new Set();
    this.restartCaller();
  }

  finish() {
    for (const group of [0, 1]) this.end(group, false);
    this.#log.remove();
  }
}

test("under any order of ends, deaths and cancellations, a saved reply reaches only its rollout and is counted once", () => {
  const base = scratchDir();
  const property = fc.asyncProperty(fc.array(step, { maxLength: 80, size: "max" }), async (steps) => {
    const world = new World(mkdtempSync(join(base, "run-")));
    for (const one of steps) {
      if (one.does === "ask") await world.ask(one.group, one.rollout, one.request);
      if (one.does === "fail") world.fail(one.group, one.rollout);
      if (one.does === "end" || one.does === "end with an error") world.end(one.group, one.does !== "end");
      if (["save", "worker exits", "cancel"].includes(one.does)) world.save();
      if (one.does === "worker exits" || one.does === "kill worker") world.killWorker();
      if (one.does === "cancel" || one.does === "kill caller") world.restartCaller();
      if (one.does === "new run") world.startNewRun();
    }
    world.finish();
    expect(world.purchases.filter(({ timesCounted }) => timesCounted > 1)).toEqual([]);
    expect(world.purchases.filter(({ isSaved, timesCounted }) => isSaved && timesCounted === 0)).toEqual([]);
  });
  return fc.assert(property, { numRuns: 300 });
});
