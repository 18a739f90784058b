// Every decision about which group runs when, and which batch it goes in. There is no clock or back end here, so
// property tests drive it directly.
//
// Each source has a queue of draws, and the upcoming batches have places for them: the source's first place is for its
// first draw, and so on. A batch waits for its own draws. A finished draw may trade places with a running one only
// within a pass, and only if the running one is still fresh enough at its new place. A stale draw runs again in its
// place. So no task has its next turn before every other has had this one, however long each takes.
import type { SourceMix } from "./mix.js";
import type { Turn } from "./source-sampler.js";

/** How often a batch may wait for one draw in vain. A trainer that makes versions without batches can outrun any task. */
export const MAX_OUTRUNS = 5;

export interface ScheduledSource {
  name: string;
  groupSize: number;
  /** The source's next turn. */
  draw(): Turn;
}

/** One run of a draw's group. A draw that goes stale gets another. */
export interface Attempt<S, R> {
  readonly draw: Draw<S, R>;
  /** The policy version under which it started. */
  readonly version: number;
  /** Set once it has finished. */
  result?: R;
}

/** One group of a source, until it is in a batch or is dropped for good. */
export interface Draw<S, R> extends Turn {
  readonly source: S;
  /** Undefined while it waits to start. */
  attempt: Attempt<S, R> | undefined;
  hasGoneStale: boolean;
  /** How often it went stale unfinished while the trainer was waiting for its batch. */
  outruns: number;
}

export interface StaleAttempt<S, R> {
  attempt: Attempt<S, R>;
  wasOutrun: boolean;
  /** Whether its task has lost this turn. Otherwise it runs again. */
  isGivenUp: boolean;
}

export type FinishedAttempt<S, R> = Attempt<S, R> & { result: R };

/** Whether a group of a source can start. `none` is said when no later group may start either. */
export type Room = "free" | "not_for_source" | "none";

export interface ScheduleStart<S extends ScheduledSource> {
  mix: SourceMix<S>;
  maxOffPolicySteps: number;
  version: number;
  nextBatchIndex: number;
  /** Each source's credit, and the turns that run before any new one. */
  sources: { source: S; credit: number; pending: Turn[] }[];
}

/** A batch whose sources have been chosen, and that has not been handed over yet. */
interface UpcomingBatch<S> {
  /** The source of each of its groups. */
  sources: S[];
  /** Each source's credit before these were chosen. */
  creditsBefore: Map<S, number>;
}

/** `R` is what a finished group gives. */
export class Schedule<S extends ScheduledSource, R> {
  readonly #maxOffPolicySteps: number;
  readonly #queues = new Map<S, Draw<S, R>[]>();
  #mix: SourceMix<S>;
  #upcoming: UpcomingBatch<S>[] = [];
  /** Each source's credit after the last upcoming batch. */
  #credits = new Map<S, number>();
  #nextBatchIndex: number;
  /** The batch that the trainer asked for last. */
  #askedIndex = Number.NEGATIVE_INFINITY;
  #version: number;
  #versionAtLastBatch: number | undefined;
  /** How many versions the trainer is expected to make from one batch: as many as last time, and at least one. */
  #versionsPerBatch = 1;

  constructor(start: ScheduleStart<S>) {
    this.#mix = start.mix;
    this.#maxOffPolicySteps = start.maxOffPolicySteps;
    this.#version = start.version;
    this.#nextBatchIndex = start.nextBatchIndex;
    for (const { source, credit, pending } of start.sources) {
      this.#credits.set(source, credit);
      this.#queues.set(
        source,
        pending.map((turn) => newDraw(source, turn)),
      );
    }
  }

  get version(): number {
    return this.#version;
  }

  get nextBatchIndex(): number {
    return this.#nextBatchIndex;
  }

  /** The source's credit after the last batch that was handed over. */
  creditOf(source: S): number {
    return (this.#upcoming[0]?.creditsBefore ?? this.#credits).get(source) ?? 0;
  }

  /** The source's draws that have reached no batch yet. */
  drawsOf(source: S): readonly Draw<S, R>[] {
    return this.#queueOf(source);
  }

  /** Says that the trainer waits for the next batch. */
  ask(): void {
    this.#askedIndex = this.#nextBatchIndex;
  }

  /** Shares out every batch that has not been handed over again. Draws keep their order, and move to the new places. */
  setMix(mix: SourceMix<S>): void {
    const sources = [...this.#queues.keys()];
    // A debt that the batch size kept a source from being paid under the old ratios must not outweigh the new ones.
    const bounded = (credit: number): number => Math.max(-sources.length, Math.min(sources.length, credit));
    this.#credits = new Map(sources.map((source) => [source, bounded(this.creditOf(source))]));
    this.#upcoming = [];
    this.#mix = mix;
  }

  /**
   * Starts a group for each place that has none under way, the earliest first. `spareBatches` is how many batches
   * there is room to work on, beyond the one that was last asked for. So a trainer that does not ask holds the feed back.
   */
  startGroups(spareBatches: number, roomFor: (source: S) => Room, start: (attempt: Attempt<S, R>) => void): void {
    // Working any further ahead would only make stale groups.
    const ahead = Math.min(spareBatches, this.#batchesLeftTo(this.#version));
    const batchCount = Math.max(0, this.#askedIndex + ahead + 1 - this.#nextBatchIndex);
    while (this.#upcoming.length < batchCount) {
      const creditsBefore = new Map(this.#credits);
      this.#upcoming.push({ creditsBefore, sources: this.#mix.next(this.#credits) });
    }
    const placesSoFar = new Map<S, number>();
    for (const { sources } of this.#upcoming.slice(0, batchCount)) {
      for (const source of sources) {
        const place = placesSoFar.get(source) ?? 0;
        placesSoFar.set(source, place + 1);
        const queue = this.#queueOf(source);
        if (queue[place]?.attempt) continue;
        const room = roomFor(source);
        if (room === "none") return;
        if (room === "not_for_source") continue;
        const draw = queue[place] ?? newDraw<S, R>(source, source.draw());
        if (place >= queue.length) queue.push(draw);
        draw.attempt = { draw, version: this.#version };
        start(draw.attempt);
      }
    }
  }

  /** False once the attempt has gone stale, or its draw has been dropped. */
  isWanted(attempt: Attempt<S, R>): boolean {
    return attempt.draw.attempt === attempt;
  }

  finish(attempt: Attempt<S, R>, result: R): void {
    attempt.result = result;
  }

  /** Takes a draw out for good. Those behind it move up, and the source's next task joins at the back. */
  drop(draw: Draw<S, R>): void {
    const others = this.#queueOf(draw.source).filter((other) => other !== draw);
    this.#queues.set(draw.source, others);
    draw.attempt = undefined;
  }

  /** Returns the attempts that are now too far behind. */
  announce(version: number): StaleAttempt<S, R>[] {
    this.#version = version;
    const isTrainerWaiting = this.#askedIndex === this.#nextBatchIndex;
    const awaitedPlaces = countPlaces(isTrainerWaiting ? this.#upcoming[0] : undefined);
    const stale: StaleAttempt<S, R>[] = [];
    for (const [source, queue] of this.#queues) {
      for (const [place, draw] of queue.entries()) {
        const { attempt } = draw;
        if (!attempt || version - attempt.version <= this.#maxOffPolicySteps) continue;
        const wasOutrun = !isFinished(attempt) && place < (awaitedPlaces.get(source) ?? 0);
        draw.attempt = undefined;
        draw.hasGoneStale = true;
        if (wasOutrun) draw.outruns++;
        stale.push({ attempt, wasOutrun, isGivenUp: draw.outruns >= MAX_OUTRUNS });
      }
    }
    for (const { attempt, isGivenUp } of stale) {
      if (isGivenUp) this.drop(attempt.draw);
    }
    return stale;
  }

  /** Hands over the next batch's groups. Undefined while the batch must wait for one. */
  take(): FinishedAttempt<S, R>[] | undefined {
    const batch = this.#upcoming[0];
    if (!batch) return undefined;
    const reordered = new Map<S, Draw<S, R>[]>();
    for (const [source, places] of countPlaces(batch)) {
      const queue = this.#withFinishedFirst(source, places);
      if (!queue) return undefined;
      reordered.set(source, queue);
    }
    const attempts = batch.sources.map((source) => reordered.get(source)?.shift()?.attempt);
    for (const [source, rest] of reordered) this.#queues.set(source, rest);
    this.#upcoming.shift();
    this.#nextBatchIndex++;
    this.#versionsPerBatch = Math.max(1, this.#version - (this.#versionAtLastBatch ?? this.#version));
    this.#versionAtLastBatch = this.#version;
    return attempts.filter(isFinished);
  }

  /** The source's queue, with a finished draw in each of its first `places`. Undefined if no fair trade gives that. */
  #withFinishedFirst(source: S, places: number): Draw<S, R>[] | undefined {
    const queue = [...this.#queueOf(source)];
    if (queue.length < places) return undefined;
    const running: { place: number; draw: Draw<S, R>; batchesLeft: number }[] = [];
    for (const [place, draw] of queue.slice(0, places).entries()) {
      if (isFinished(draw.attempt)) continue;
      // A draw that has gone stale once shows that the trainer's pace cannot be foreseen, so it is not put off again.
      if (!draw.attempt || draw.hasGoneStale) return undefined;
      running.push({ place, draw, batchesLeft: this.#batchesLeftTo(draw.attempt.version) });
    }
    if (running.length === 0) return queue;
    // For each of the source's places, how many batches come before its own.
    const delays = this.#upcoming.flatMap(({ sources }, delay) =>
      sources.filter((one) => one === source).map(() => delay),
    );
    const offers = queue
      .map((draw, place) => ({ draw, place, delay: delays[place] ?? Number.POSITIVE_INFINITY }))
      .filter(({ draw, place }) => place >= places && isFinished(draw.attempt));
    if (offers.length < running.length) return undefined;
    // The most urgent draw gets the earliest place on offer.
    for (const slow of running.sort((one, other) => one.batchesLeft - other.batchesLeft)) {
      const index = offers.findIndex(({ draw }) => draw.pass === slow.draw.pass);
      const offer = offers[index];
      if (!offer || offer.delay > slow.batchesLeft) return undefined;
      offers.splice(index, 1);
      queue[slow.place] = offer.draw;
      queue[offer.place] = slow.draw;
    }
    return queue;
  }

  /** How many more batches the trainer can train on before a group of this version is stale. */
  #batchesLeftTo(groupVersion: number): number {
    return Math.floor((groupVersion + this.#maxOffPolicySteps - this.#version) / this.#versionsPerBatch);
  }

  #queueOf(source: S): Draw<S, R>[] {
    return this.#queues.get(source) ?? [];
  }
}

function newDraw<S, R>(source: S, turn: Turn): Draw<S, R> {
  return { ...turn, source, attempt: undefined, hasGoneStale: false, outruns: 0 };
}

function isFinished<S, R>(attempt: Attempt<S, R> | undefined): attempt is FinishedAttempt<S, R> {
  return attempt?.result !== undefined;
}

function countPlaces<S>(batch: UpcomingBatch<S> | undefined): Map<S, number> {
  const counts = new Map<S, number>();
  for (const source of batch?.sources ?? []) counts.set(source, (counts.get(source) ?? 0) + 1);
  return counts;
}
