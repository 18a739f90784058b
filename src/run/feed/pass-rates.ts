import { z } from "zod";
import { wholeNumber } from "../../core/validation.js";
import type { Turn } from "./source-sampler.js";

export interface RestOptions {
  /** A task rests after this many of its groups in a row were all solved, or all unsolved. Default 2. */
  afterGroups?: number;
  /** How many passes through its source it sits out, up to 100. Default 4. */
  passes?: number;
}

export const restOptionsSchema = z.strictObject({
  afterGroups: wholeNumber(1).default(2),
  passes: wholeNumber(1, 100).default(4),
});
type RestRule = z.output<typeof restOptionsSchema>;

const count = wholeNumber(0);

/** The rule and what has been seen, as a position holds them. */
export const restingSchema = z.object({
  after_groups: restOptionsSchema.shape.afterGroups,
  passes: restOptionsSchema.shape.passes,
  /** A row and its `TaskRecord`. There may be one for every task, so each is a list. */
  tasks: z.array(z.tuple([count, count, count, z.int(), count])),
});
type Resting = z.output<typeof restingSchema>;

interface TaskRecord {
  solved: number;
  rollouts: number;
  /** How many of its latest groups were all solved, or if it is negative, all unsolved. */
  streak: number;
  /** The first pass in which it runs again. */
  returnPass: number;
}

/**
 * Remembers how often each task was solved, and rests those that teach nothing. A rest is counted in passes, and a
 * pass in which every task rests is over at once. So a feed always has a task to run.
 */
export class PassRates {
  readonly #rule: RestRule;
  /** The pass that a row's source has reached. */
  readonly #passOf: (row: number) => number;
  readonly #tasks = new Map<number, TaskRecord>();

  /** Undefined if tasks do not rest. An option that is left out is taken from the position. */
  static of(
    option: boolean | RestRule | undefined,
    saved: Resting | undefined,
    passOf: (row: number) => number,
  ): PassRates | undefined {
    if (!(option ?? saved)) return undefined;
    const savedRule = { afterGroups: saved?.after_groups, passes: saved?.passes };
    const rule = typeof option === "object" ? option : restOptionsSchema.parse(savedRule);
    return new PassRates(rule, saved?.tasks ?? [], passOf);
  }

  private constructor(rule: RestRule, saved: Resting["tasks"], passOf: (row: number) => number) {
    this.#rule = rule;
    this.#passOf = passOf;
    for (const [row, solved, rollouts, streak, returnPass] of saved) {
      this.#tasks.set(row, { solved, rollouts, streak, returnPass: Math.min(returnPass, this.#returnPassOf(row)) });
    }
  }

  get position(): Resting {
    const { afterGroups, passes } = this.#rule;
    const tasks: Resting["tasks"] = [];
    for (const [row, { solved, rollouts, streak, returnPass }] of this.#tasks) {
      tasks.push([row, solved, rollouts, streak, returnPass]);
    }
    return { after_groups: afterGroups, passes, tasks };
  }

  isResting({ row, pass }: Turn): boolean {
    return pass < (this.#tasks.get(row)?.returnPass ?? 0);
  }

  /** Takes the rewards of one group in which nothing failed: a list for each actor, or one list if it has no actors. */
  add(row: number, rewardsByActor: readonly (readonly (number | null)[])[], passThreshold: number): void {
    const passesByActor = rewardsByActor.map((rewards) =>
      rewards.filter((reward) => reward !== null).map((reward) => reward >= passThreshold),
    );
    const scored = passesByActor.flat();
    if (scored.length === 0) return;
    const solved = scored.filter(Boolean).length;
    // A game that the same seat always wins teaches neither seat anything.
    const isMixed = passesByActor.some((passes) => passes.includes(true) && passes.includes(false));
    const task = this.#tasks.get(row) ?? { solved: 0, rollouts: 0, streak: 0, returnPass: 0 };
    this.#tasks.set(row, task);
    task.solved += solved;
    task.rollouts += scored.length;
    if (isMixed) task.streak = 0;
    else if (solved === 0) task.streak = Math.min(task.streak, 0) - 1;
    else task.streak = Math.max(task.streak, 0) + 1;
    task.returnPass = Math.abs(task.streak) >= this.#rule.afterGroups ? this.#returnPassOf(row) : 0;
  }

  /** When a task that begins to rest now comes back. */
  #returnPassOf(row: number): number {
    return this.#passOf(row) + 1 + this.#rule.passes;
  }
}
