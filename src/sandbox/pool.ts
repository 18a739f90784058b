import { availableParallelism } from "node:os";
import type PQueue from "p-queue";
import { RollpoolError } from "../core/errors.js";
import { validateOptions, wholeNumber } from "../core/validation.js";
import type { CommandOptions, CommandResult, Sandbox, SandboxOptions } from "./contract.js";
import { chooseDriver } from "./driver.js";
import { sandboxOptionsSchema } from "./settings.js";

export interface SandboxPoolOptions extends Omit<SandboxOptions, "signal"> {
  /** How many sandboxes may exist at once, in each worker. By default it is the number of cores. */
  maxConcurrent?: number;
}

export interface PoolResult extends Omit<CommandResult, "end"> {
  /** It is "destroyed" if the command left its sandbox unusable, and `stderr` then says how. */
  end: CommandResult["end"] | "destroyed";
}

/** Gives each piece of work a new sandbox, and makes the rest wait while `maxConcurrent` are in use. */
export class SandboxPool {
  readonly #options: SandboxOptions;
  readonly #maxConcurrent: number;
  #queue: Promise<PQueue> | undefined;

  constructor(options: SandboxPoolOptions = {}) {
    const schema = sandboxOptionsSchema().extend({ maxConcurrent: wholeNumber(1).default(availableParallelism()) });
    const { maxConcurrent, ...rest } = validateOptions(schema, options, "SandboxPool");
    chooseDriver(rest);
    this.#options = rest;
    this.#maxConcurrent = maxConcurrent;
  }

  /** Writes `files`, and runs one command. Its time limit starts once it has a sandbox. */
  run(
    command: string,
    options: CommandOptions & { files?: Record<string, string | Uint8Array> } = {},
  ): Promise<PoolResult> {
    const { files = {}, ...rest } = options;
    return this.use(async (sandbox) => {
      for (const [path, data] of Object.entries(files)) await sandbox.writeFile(path, data);
      try {
        return await sandbox.run(command, rest);
      } catch (thrown) {
        if (!RollpoolError.is(thrown) || thrown.code !== "SANDBOX_DESTROYED") throw thrown;
        return { end: "destroyed", stdout: "", stderr: thrown.message };
      }
    }, rest);
  }

  /** Lends a sandbox to `work`, and stops it when `work` settles or `signal` aborts. */
  async use<T>(work: (sandbox: Sandbox) => T | Promise<T>, { signal }: { signal?: AbortSignal } = {}): Promise<T> {
    this.#queue ??= import("p-queue").then(({ default: Queue }) => new Queue({ concurrency: this.#maxConcurrent }));
    const [queue, { startSandbox }] = await Promise.all([this.#queue, import("./start.js")]);
    signal?.throwIfAborted();
    // The queue gives an aborted task's place away at once, so it must hear only of those that are still waiting.
    const waiting = new AbortController();
    const leave = (): void => waiting.abort(signal?.reason);
    signal?.addEventListener("abort", leave);
    const task = async (): Promise<T> => {
      signal?.removeEventListener("abort", leave);
      return lend(await startSandbox({ ...this.#options, signal }), work, signal);
    };
    return queue.add(task, { signal: waiting.signal });
  }
}

async function lend<T>(sandbox: Sandbox, work: (sandbox: Sandbox) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
  // A failure to stop is reported by the call at the end.
  const stop = (): void => void sandbox.stop().catch(() => {});
  signal?.addEventListener("abort", stop);
  try {
    signal?.throwIfAborted();
    return await work(sandbox);
  } catch (thrown) {
    signal?.throwIfAborted();
    throw thrown;
  } finally {
    signal?.removeEventListener("abort", stop);
    await sandbox.stop();
  }
}
