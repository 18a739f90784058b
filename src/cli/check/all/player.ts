import type { Environment } from "../../../client/environment.js";
import { RollpoolError } from "../../../core/errors.js";
import type { EnvInfo } from "../../../records/backend.js";
import type { DatasetRow } from "../../../records/input.js";
import type { RolloutResult } from "../../../records/result.js";
import type { CallOptions } from "../../../run/options.js";
import { type Reply, STAND_IN, scriptedClient } from "../scripts.js";
import { SOURCE_HAS_NO_BASELINE } from "./probe.js";

/** What came of one rollout. */
export type Outcome =
  | { kind: "scored"; reward: number; result: RolloutResult }
  | { kind: "error"; error: { code: string; message: string } }
  | { kind: "skipped"; why: string };

/** A script that never wins must still end in a game that has no turn limit. */
const MAX_REPLIES = 100;
/** These refuse one row. Any other rejection would be the same for every task. */
const REFUSALS_OF_A_ROW = new Set(["INVALID_INPUT", "LIMIT_EXCEEDED"]);

/** Plays single rollouts, with a stand-in for each model that the environment needs and the user did not give. */
export class Player {
  readonly #env: Environment;
  readonly #options: CallOptions;
  readonly #hasBaseline: boolean;
  readonly #missingModels: string[];
  readonly #sourcesWithoutBaseline = new Set<string | null>();

  constructor(env: Environment, info: EnvInfo, options: CallOptions) {
    const given = options.models ?? {};
    const standIn = { client: scriptedClient(STAND_IN), model: "stand-in" };
    this.#env = env;
    this.#hasBaseline = info.has_baseline;
    this.#missingModels = info.models.filter((name) => !Object.hasOwn(given, name));
    const standIns = Object.fromEntries(this.#missingModels.map((name) => [name, standIn]));
    this.#options = { ...options, models: { ...given, ...standIns }, stateColumns: ["verdict"] };
  }

  script(row: DatasetRow, reply: Reply): Promise<Outcome> {
    return this.#play(row, { client: scriptedClient(reply), model: "scripted", maxTotalTokens: MAX_REPLIES });
  }

  async baseline(row: DatasetRow): Promise<Outcome> {
    if (!this.#hasBaseline) return { kind: "skipped", why: "The environment has no baseline." };
    if (this.#sourcesWithoutBaseline.has(row.source)) return { kind: "skipped", why: SOURCE_HAS_NO_BASELINE };
    const outcome = await this.#play(row, { model: "baseline" });
    if (outcome.kind !== "error") return outcome;
    if (outcome.error.code === "NO_BASELINE") return { kind: "skipped", why: "The task has no solution." };
    if (!outcome.error.message.includes(SOURCE_HAS_NO_BASELINE)) return outcome;
    this.#sourcesWithoutBaseline.add(row.source);
    return { kind: "skipped", why: SOURCE_HAS_NO_BASELINE };
  }

  async #play(row: DatasetRow, policy: CallOptions): Promise<Outcome> {
    let result: RolloutResult;
    try {
      result = await this.#env.runRollout(row, { ...this.#options, ...policy });
    } catch (error) {
      if (!RollpoolError.is(error) || !REFUSALS_OF_A_ROW.has(error.code)) throw error;
      return { kind: "error", error: { code: error.code, message: error.message } };
    }
    const { reward, error, timing } = result;
    // What follows from a stand-in's reply, be it a score or an error, says nothing about the task.
    const standIn = timing.spans.find(({ kind, name }) => kind === "model" && this.#missingModels.includes(name));
    if (standIn) return { kind: "skipped", why: `It needs the model "${standIn.name}". Give it with --models.` };
    if (error) return { kind: "error", error: { code: error.code, message: error.message } };
    return reward === null
      ? { kind: "skipped", why: "The rollout has no reward." }
      : { kind: "scored", reward, result };
  }
}
