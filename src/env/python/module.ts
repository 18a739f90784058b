import { closed, RollpoolError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { EnvFile } from "../../records/env-files.js";
import { isSameCode } from "../../records/env-files.js";
import { codeFiles } from "../code-hash.js";
import { currentInterpreter } from "./interpreter.js";
import { PythonProcess } from "./process.js";

/** What the Python side's `load` takes. `path` is a file, or else the folder in which to look for `module` first. */
export interface LoadRequest {
  path: string;
  module: string | null;
  args: JsonObject;
}

/** What every adapter says of its environment. Each kind adds keys of its own. */
export interface Description {
  kind: string;
  splits: ("eval" | "train")[];
  /** The module's own file, and then the local files that it imports. */
  files: string[];
}

const FIRST_PAGE_ROWS = 16;
const MAX_PAGE_ROWS = 256;

/** A loaded Python module. Where no worker takes the loss of its process, the next rollout gets a new one. */
export class PythonModule {
  readonly description: Description;
  readonly files: EnvFile[];
  readonly #start: () => Promise<[PythonProcess, Description]>;
  #process: PythonProcess;
  #restarting: Promise<PythonProcess> | undefined;
  #isClosed = false;

  static async load(request: LoadRequest): Promise<PythonModule> {
    const interpreter = currentInterpreter();
    const start = (): Promise<[PythonProcess, Description]> => PythonProcess.start(interpreter, request);
    return new PythonModule(start, ...(await start()));
  }

  private constructor(
    start: () => Promise<[PythonProcess, Description]>,
    first: PythonProcess,
    description: Description,
  ) {
    this.#start = start;
    this.#process = first;
    this.description = description;
    this.files = codeFiles(description.files);
  }

  /** The process for a new rollout. A rollout must stay with the process that holds its state. */
  async process(): Promise<PythonProcess> {
    if (this.#isClosed) throw closed();
    if (this.#process.isAlive) return this.#process;
    this.#restarting ??= this.#restart().finally(() => {
      this.#restarting = undefined;
    });
    return this.#restarting;
  }

  /** The options that every kind of Python environment gives its definition. */
  commonOptions(): { dataset?: RowBuilder; evalDataset?: RowBuilder; close(): Promise<void> } {
    const builderOf = (split: "eval" | "train"): RowBuilder | undefined =>
      this.description.splits.includes(split) ? () => this.#build(split) : undefined;
    return { dataset: builderOf("train"), evalDataset: builderOf("eval"), close: () => this.close() };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#restarting?.catch(() => {});
    await this.#process.close();
  }

  async #restart(): Promise<PythonProcess> {
    const [python, { files }] = await this.#start();
    if (!isSameCode({ env_hash: null, env_files: this.files }, { env_hash: null, env_files: codeFiles(files) })) {
      await python.close();
      throw new RollpoolError(
        "ENV_LOAD_FAILED",
        "The Python process ended, and its code has changed since it started.",
      );
    }
    this.#process = python;
    return python;
  }

  async #build(split: string): Promise<AsyncIterable<unknown>> {
    await (await this.process()).call("build_split", { split });
    return { [Symbol.asyncIterator]: () => this.#read(split) };
  }

  /** Pages start small, since a run may want only the first rows of a dataset whose rows are slow to make. */
  async *#read(split: string): AsyncGenerator<unknown> {
    const python = await this.process();
    const cursor = await python.call<number>("open_rows", { split });
    try {
      for (let count = FIRST_PAGE_ROWS; ; count = Math.min(2 * count, MAX_PAGE_ROWS)) {
        const rows = await python.call<unknown[]>("read_rows", { cursor, count });
        if (rows.length === 0) return;
        yield* rows;
      }
    } finally {
      if (!this.#isClosed && python.isAlive) await python.call("close_rows", { cursor });
    }
  }
}

type RowBuilder = () => Promise<AsyncIterable<unknown>>;
