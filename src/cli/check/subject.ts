import { fileURLToPath } from "node:url";
import { poolOptionsSchema } from "../../backend/pool/options.js";
import { Pool } from "../../backend/pool/pool.js";
import { BackendEnvironment } from "../../client/backend-environment.js";
import type { JsonObject } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import type { ResolvedEnv } from "../../env/resolve.js";
import type { EnvInfo } from "../../records/backend.js";
import type { DatasetRow } from "../../records/input.js";
import type { RolloutResult } from "../../records/result.js";
import { MAX_CALLS, type Script, STAND_IN, scriptedClient } from "./scripts.js";

export interface CheckOptions {
  args: JsonObject;
  limits: JsonObject | undefined;
  python: string | undefined;
  /** Of each dataset. */
  maxRows: number;
  /** Null for every key. */
  stateColumns: string[] | null;
  timeoutMs: number;
  startupTimeoutMs: number;
}

export interface Trial {
  row: DatasetRow;
  script: Script;
}

export function describeTrial({ row, script }: Trial): string {
  return `${script.name} (example ${JSON.stringify(row.example_id)}${row.source === null ? "" : ` of "${row.source}"`})`;
}

/** The environment took its worker down or never finished. More rollouts would only wait for the same. */
export class Fatality extends Error {}

const FATAL = new Set(["WORKER_CRASHED", "WORKER_STALLED", "TIMEOUT"]);
const PROBE = fileURLToPath(new URL("./probe.js", import.meta.url));

/** The environment under test, in a worker process of its own. */
export class Subject {
  readonly env: BackendEnvironment;
  readonly info: EnvInfo;
  /** Why its worker died, also between rollouts. */
  death: string | undefined;
  readonly #timeoutMs: number;

  private constructor(pool: Pool, timeoutMs: number) {
    this.env = new BackendEnvironment(pool);
    this.info = pool.info;
    this.#timeoutMs = timeoutMs;
    pool.events.on("workerExit", ({ message }) => {
      this.death ??= message ?? undefined;
    });
  }

  static async open(env: ResolvedEnv, options: CheckOptions, rebuild: boolean): Promise<Subject> {
    const { args, limits, maxRows, stateColumns, timeoutMs, startupTimeoutMs } = options;
    const given = { numWorkers: 1, maxWorkerAttempts: 1, stallTimeoutMs: timeoutMs, startupTimeoutMs, limits };
    const settings = validate(poolOptionsSchema, given, "INVALID_OPTIONS", "The options of check");
    const probeArgs = { env: { ...env }, args, limits: { ...settings.limits }, maxRows, stateColumns, rebuild };
    const pool = await Pool.open({ env: { id: env.id, file: PROBE, builtIn: true }, args: probeArgs }, settings);
    return new Subject(pool, timeoutMs);
  }

  async run(trial: Trial, size = 1): Promise<RolloutResult[]> {
    const { reply } = trial.script;
    const standIn = { client: scriptedClient(STAND_IN), model: "stand-in" };
    const results = await this.env.runGroup(new Array<DatasetRow>(size).fill(trial.row), {
      ...(reply
        ? { client: scriptedClient(reply), model: "scripted", maxTotalTokens: MAX_CALLS }
        : { model: "baseline" }),
      models: Object.fromEntries(this.info.models.map((name) => [name, standIn])),
      timeoutMs: this.#timeoutMs,
    });
    const fatal = results.find(({ error }) => error && FATAL.has(error.code))?.error?.message ?? this.death;
    if (fatal !== undefined) throw new Fatality(`On ${describeTrial(trial)}: ${fatal}`);
    return results;
  }
}
