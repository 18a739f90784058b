import { RollpoolError } from "../core/errors.js";
import { cloneJson, type JsonObject } from "../core/json.js";
import { hint, type MessageText, option, words } from "../core/wording.js";
import type { BeforeScoring, StoredResult } from "../records/result.js";
import { STATE_MISSING } from "../records/summary.js";

/** `await` and `JSON.stringify` look for these keys on any object, so reading them is never refused. */
const PROBES = new Set(["then", "toJSON"]);

interface Reader {
  /** The rubric entry that is running. */
  entry(): string | undefined;
  canReplay: boolean;
  /** Is called before the error is thrown, so that a reward which catches it cannot go on to give a score. */
  refuse(error: RollpoolError): void;
}

/** The state columns as they were when the episode ended. Null if the state was not an object. */
export function savedColumns({ state, warnings, before_scoring: before }: StoredResult): JsonObject | null {
  if (before?.state !== undefined) return before.state;
  const missing = warnings.flatMap(({ code, name }) => (code === STATE_MISSING ? name : []));
  return Object.fromEntries(Object.entries(state).filter(([key]) => !missing.includes(key)));
}

/** A saved rollout's state as its rubric first saw it, as far as the run recorded that. */
export class SavedState {
  /** The saved columns, and whatever the new rubric writes. It is null if the state was not an object. */
  readonly values: JsonObject | null;
  /** The columns that were not plain JSON data, so that what was saved differs from what the rubric saw. */
  readonly inexact: readonly string[];
  /** The parts of the context that hooks had changed. A run saves their names, but not their new values. */
  readonly changedByHooks: NonNullable<BeforeScoring["changed"]>;
  /** Keys that are known to be there, or known not to be. */
  readonly #known: Set<string>;
  readonly #reader: Reader;
  readonly #guarded: object | null;

  constructor(saved: StoredResult, reader: Reader) {
    const { state, before_scoring: before } = saved;
    this.values = cloneJson(savedColumns(saved));
    this.inexact = before?.inexact ?? [];
    this.changedByHooks = before?.changed ?? [];
    this.#known = new Set(Object.keys(state).filter((key) => !this.inexact.includes(key)));
    this.#reader = reader;
    this.#guarded = this.values && this.#guard(this.values);
  }

  /** Returns what the rubric gets as `state`. */
  read(): object {
    return this.#guarded ?? this.refuse("state, which was not an object and so has no keys to save");
  }

  /** Wraps the columns so that reading a key which the run did not save is refused, instead of giving undefined. */
  #guard(values: JsonObject): object {
    const reading = <T>(key: string | symbol, answer: T): T => {
      if (typeof key === "symbol" || this.#known.has(key) || PROBES.has(key) || key in Object.prototype) return answer;
      if (this.inexact.includes(key)) {
        return this.refuse(`state.${key}, which was not plain JSON data and so was not saved as it was`);
      }
      return this.refuse(
        `state.${key}, which the run did not save`,
        words`run the evaluation again with ${option("stateColumns")} ${key} and any other key that the rubric reads`,
      );
    };
    const writing = (key: string | symbol, done: boolean): boolean => {
      if (typeof key === "string") this.#known.add(key);
      return done;
    };
    return new Proxy(values, {
      get: (_, key) => reading(key, Reflect.get(values, key)),
      has: (_, key) => reading(key, Reflect.has(values, key)),
      getOwnPropertyDescriptor: (_, key) => reading(key, Reflect.getOwnPropertyDescriptor(values, key)),
      ownKeys: () =>
        this.refuse(
          words`all of state, and a run saves only the keys that ${option("stateColumns")} names`,
          "read each key by name",
        ),
      set: (_, key, value) => writing(key, Reflect.set(values, key, value)),
      defineProperty: (_, key, descriptor) => writing(key, Reflect.defineProperty(values, key, descriptor)),
      deleteProperty: (_, key) => writing(key, Reflect.deleteProperty(values, key)),
    });
  }

  refuse(
    what: MessageText,
    advice: MessageText = words`keep what the rubric needs as plain data under keys of state, and run with ${option("stateColumns")}`,
  ): never {
    const lead = this.#reader.canReplay
      ? words`${hint("add-replay", "Replay the run")} to run setup and every step and tool call again on the saved replies, or`
      : "An agent cannot be replayed, so";
    const error = new RollpoolError(
      "STATE_NOT_SAVED",
      words`The rubric entry "${String(this.#reader.entry())}" reads ${what}. ${lead} ${advice}.`,
    );
    this.#reader.refuse(error);
    throw error;
  }
}
