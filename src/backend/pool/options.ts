import { availableParallelism } from "node:os";
import { z } from "zod";
import { type Limits, limitsSchema } from "../../core/limits.js";
import { durationMs, wholeNumber } from "../../core/validation.js";

export interface LoadOptions {
  /** `"lazy"` (default) builds a dataset when it is first needed; `"eager"` while loading, on every worker. */
  buildDataset?: "lazy" | "eager";
  limits?: Partial<Limits>;
  /** The interpreter of a Python environment. Default: that of the active virtual environment, or else `python3`. */
  python?: string;
}

export interface PoolOptions extends LoadOptions {
  /**
   * The most workers that take new work; the pool grows to it with load. 1 to 1,024; default the cores, up to 4.
   * A host's sessions get up to as many again, of their own.
   */
  numWorkers?: number;
  /** Default `"process"`, which also contains native crashes and running out of memory. */
  isolation?: "process" | "thread";
  /** For a worker to load the environment, and again for each dataset build. Default 10 minutes. */
  startupTimeoutMs?: number;
  /** How long a worker may block its event loop. Default a minute. */
  stallTimeoutMs?: number;
  /** How many workers a group may take down while it runs alone, before it fails. 1 or more; default 2. */
  maxWorkerAttempts?: number;
  /** Replaces a worker once it has been given this many groups. Default never. */
  maxGroupsPerWorker?: number;
  /** Replaces a worker above this many MiB: resident memory for a process, heap for a thread. Default never. */
  maxWorkerMemoryMb?: number;
}

export const loadOptionsSchema = z.strictObject({
  buildDataset: z.enum(["lazy", "eager"]).default("lazy"),
  limits: limitsSchema.prefault({}),
  python: z.string("must be the path of an interpreter").min(1, "must not be empty").optional(),
}) satisfies z.ZodType<LoadOptions, LoadOptions>;

export const poolOptionsSchema = loadOptionsSchema.extend({
  numWorkers: wholeNumber(1, 1024).default(() => Math.min(availableParallelism(), 4)),
  isolation: z.enum(["process", "thread"]).default("process"),
  startupTimeoutMs: durationMs.default(600_000),
  stallTimeoutMs: durationMs.default(60_000),
  maxWorkerAttempts: wholeNumber(1).default(2),
  maxGroupsPerWorker: wholeNumber(1).optional(),
  maxWorkerMemoryMb: wholeNumber(1).optional(),
}) satisfies z.ZodType<PoolOptions, PoolOptions>;

export type PoolSettings = z.output<typeof poolOptionsSchema>;
