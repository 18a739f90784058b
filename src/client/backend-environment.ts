import type { z } from "zod";
import { closed, RollpoolError } from "../core/errors.js";
import { preview, validateOptions } from "../core/validation.js";
import { option, words } from "../core/wording.js";
import type { Backend } from "../records/backend.js";
import { requireCapability } from "../records/capabilities.js";
import { resultsOf } from "../records/group-block.js";
import type { DatasetRow, RolloutInput } from "../records/input.js";
import type { MessagesInput } from "../records/messages.js";
import type { GenerateOutputs, Metadata, RunHeader } from "../records/metadata.js";
import type { RolloutResult } from "../records/result.js";
import { CallScope, type ScopeOptions } from "../run/call-scope.js";
import { sourceFilterOf } from "../run/chosen-sources.js";
import { type BatchFeed, Feed } from "../run/feed/feed.js";
import { type BatchOptions, batchOptionsSchema } from "../run/feed/options.js";
import { addCompletions, inputsWorkload, loneGroupRequest, readInputs } from "../run/inputs.js";
import {
  type CallOptions,
  type CheckedCall,
  type CheckedRun,
  callOptionsSchema,
  type EvaluateOptions,
  evaluateOptionsSchema,
  type RescoreOptions,
  type RunOptions,
  rescoreOptionsSchema,
  runOptionsSchema,
  type SelectionOptions,
  type StreamOptions,
  selectionOptionsSchema,
  streamOptionsSchema,
} from "../run/options.js";
import { type RescoreSource, rescoreWorkload } from "../run/rescore.js";
import { isAlwaysReplayed, openForRescoring } from "../run/rescore-source.js";
import type { Needs } from "../run/routes.js";
import { checkResume, Run } from "../run/run.js";
import { describe } from "../run/selected-rows.js";
import { GroupStream, type RolloutStream } from "../run/stream.js";
import { datasetWorkload, type Workload } from "../run/workload.js";
import { SavedGroups } from "../store/saved-groups.js";
import type { Environment } from "./environment.js";

function checkOptions<T>(schema: z.ZodType<T>, options: unknown, method: string): T {
  return validateOptions(schema, options ?? {}, `The options of ${method}`);
}

async function outputsOf(scope: CallScope, workload: Workload, options: CheckedRun): Promise<GenerateOutputs> {
  const groups = new Array<RolloutResult[]>(workload.groups);
  const add = (group: number, block: Buffer): void => {
    groups[group] = resultsOf(block);
  };
  const metadata = await new Run(scope, workload, options, { add }).execute();
  return {
    rollouts: Array.from(workload.order()).flatMap(([group, index]) => groups[group]?.[index] ?? []),
    metadata,
  };
}

/** Every method of `Environment`, written once for all back ends. */
export class BackendEnvironment implements Environment {
  readonly #backend: Backend;
  /** The calls under way, each with the promise of its end. */
  readonly #calls = new Map<CallScope, Promise<unknown>>();
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(backend: Backend) {
    this.#backend = backend;
  }

  async runRollout(input: RolloutInput, options: CallOptions): Promise<RolloutResult> {
    const [result] = await this.#runGroup([input], checkOptions(callOptionsSchema, options, "runRollout"));
    if (!result) throw new RollpoolError("INTERNAL", "A group came back empty.");
    return result;
  }

  async runGroup(inputs: readonly RolloutInput[], options: CallOptions): Promise<RolloutResult[]> {
    return this.#runGroup(inputs, checkOptions(callOptionsSchema, options, "runGroup"));
  }

  #runGroup(inputs: readonly RolloutInput[], options: CheckedCall): Promise<RolloutResult[]> {
    const backend = this.#backend;
    return this.#runAsCall(options, "all", async (scope) => {
      const checked = readInputs(inputs, scope);
      if (checked.length === 0) return [];
      const request = loneGroupRequest(checked, scope);
      const call = scope.open();
      return resultsOf(await scope.ask((requestId) => backend.runGroup(requestId, call, request)));
    });
  }

  async generate(inputs: readonly RolloutInput[], given: RunOptions): Promise<GenerateOutputs> {
    const options = checkOptions(runOptionsSchema, given, "generate");
    return this.#collect(options, "all", (scope) =>
      inputsWorkload("generate", readInputs(inputs, scope), options.rolloutsPerExample, scope),
    );
  }

  async score(
    inputs: readonly RolloutInput[],
    completions: readonly MessagesInput[],
    given?: RunOptions,
  ): Promise<GenerateOutputs> {
    const options = checkOptions(runOptionsSchema, given, "score");
    const { limits } = this.#backend;
    return this.#collect(options, "others", (scope) => {
      const checked = readInputs(inputs, scope);
      addCompletions(checked, completions, limits);
      // A completion is scored once, so the options that made it can be passed as they are.
      return inputsWorkload("score", checked, 1, scope);
    });
  }

  async evaluate(given: EvaluateOptions): Promise<GenerateOutputs> {
    const options = checkOptions(evaluateOptionsSchema, given, "evaluate");
    return this.#collect(options, "all", (scope) => datasetWorkload(scope, options));
  }

  /** Runs a workload, and keeps all of its results. */
  #collect(
    options: CheckedRun,
    needs: Needs,
    makeWorkload: (scope: CallScope) => Workload | Promise<Workload>,
  ): Promise<GenerateOutputs> {
    checkResume(options);
    return this.#runAsCall(options, needs, async (scope) => outputsOf(scope, await makeWorkload(scope), options));
  }

  stream(given: StreamOptions): RolloutStream {
    return new GroupStream(async (open, left) => {
      const options = checkOptions(streamOptionsSchema, given, "stream");
      checkResume(options);
      return this.#runAsCall(options, "all", async (scope) => {
        left.addEventListener("abort", () => scope.stop(left.reason));
        const workload = await datasetWorkload(scope, options);
        return new Run(scope, workload, options, open(workload.groups, options.order)).execute();
      });
    });
  }

  batches(given: BatchOptions): BatchFeed {
    const options = checkOptions(batchOptionsSchema, given, "batches");
    return new Feed(options, (work) => this.#runAsCall(options, "all", work));
  }

  /**
   * Evaluates into the directory that `locate` picks, and decodes no result. For the command.
   * @internal
   */
  async evaluateToDisk(given: EvaluateOptions, locate: (header: RunHeader) => Promise<string>): Promise<Metadata> {
    const options = checkOptions(evaluateOptionsSchema, given, "evaluate");
    // The entries of a matrix run side by side here, and one's rate must not slow another.
    return this.#runAsCall({ ...options, hasOwnRate: true }, "all", async (scope) => {
      const workload = await datasetWorkload(scope, options);
      return new Run(scope, workload, options, { add() {}, locate }).execute();
    });
  }

  /**
   * As `evaluateToDisk`, for the completions of a finished run.
   * @internal
   */
  async rescoreToDisk(
    source: RescoreSource,
    given: RunOptions,
    locate: (header: RunHeader) => Promise<string>,
  ): Promise<Metadata> {
    const options = checkOptions(evaluateOptionsSchema, { ...given, envSeed: source.metadata.env_seed }, "rescore");
    return this.#rescore(source, options, (scope, workload) =>
      new Run(scope, workload, options, { add() {}, locate }).execute(),
    );
  }

  async rescore(path: string, given?: RescoreOptions): Promise<GenerateOutputs> {
    if (typeof path !== "string") {
      const message = `rescore needs the path of a run directory, as a string (got ${preview(path)}).`;
      throw new RollpoolError("INVALID_OPTIONS", message);
    }
    const { replay, ...checked } = checkOptions(rescoreOptionsSchema, given, "rescore");
    const { dir, metadata } = openForRescoring(path, [checked.runDir]);
    const options = {
      ...checked,
      passThreshold: given?.passThreshold ?? metadata.pass_threshold,
      envSeed: metadata.env_seed,
      stateColumns: metadata.state_columns,
      rolloutsPerExample: 1,
    };
    checkResume(options);
    const source = { dir, metadata, replay: replay === true || isAlwaysReplayed(this.#backend.info.env_id) };
    return this.#rescore(source, options, (scope, workload) => outputsOf(scope, workload, options));
  }

  #rescore<T>(
    source: RescoreSource,
    options: CheckedRun,
    run: (scope: CallScope, workload: Workload) => Promise<T>,
  ): Promise<T> {
    requireCapability(this.#backend.capabilities, "rescore");
    return this.#runAsCall(options, "others", async (scope) => {
      const saved = await SavedGroups.open(source.dir, source.metadata, scope.abort);
      try {
        return await run(scope, rescoreWorkload(source, saved, this.#backend));
      } finally {
        saved.close();
      }
    });
  }

  async getDataset(given?: SelectionOptions): Promise<DatasetRow[]> {
    const options = checkOptions(selectionOptionsSchema, given, "getDataset");
    return this.#runAsCall(callOptionsSchema.parse({}), "none", async (scope) => {
      const filter = sourceFilterOf(scope, options);
      const { selection } = await describe(scope, filter?.selection ?? options, 0);
      const rows: DatasetRow[] = [];
      await scope.readRows(selection, (row) => {
        if (!filter || filter.takes(row)) rows.push(row);
      });
      filter?.finish();
      return rows;
    });
  }

  async #runAsCall<T>(options: ScopeOptions, needs: Needs, work: (scope: CallScope) => Promise<T>): Promise<T> {
    if (this.#closing) throw closed();
    if (options.cache && !this.#backend.capabilities.has("cache")) {
      throw new RollpoolError(
        "INVALID_OPTIONS",
        words`${option("cache")} cannot be used with a host or a cluster, which keep no files for a client. Leave it out, or run the environment on this machine.`,
      );
    }
    const scope = new CallScope(this.#backend, options, needs);
    const done = work(scope).finally(() => scope.end());
    this.#calls.set(scope, done);
    try {
      return await done;
    } finally {
      this.#calls.delete(scope);
    }
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    for (const scope of this.#calls.keys()) scope.stop(closed());
    await Promise.allSettled(this.#calls.values());
    await this.#backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
