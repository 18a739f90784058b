import { z } from "zod";
import type { Environment } from "../../client/environment.js";
import type { Json } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import type { RolloutInput } from "../../records/input.js";
import type { MessagesInput } from "../../records/messages.js";
import type { CallOptions } from "../../run/options.js";
import { batchesSchema, callSchema, camelCased, evaluateSchema, scoreSchema, selectionSchema } from "./options.js";

export interface OperationContext {
  env: Environment;
  /** Aborts when the client cancels the call, or leaves. */
  signal: AbortSignal;
  /** Checked options as the library takes them, with the signal, and a route for each model. */
  options(checked: z.output<typeof callSchema>): CallOptions;
  /** Sends one item of the answer, once the client has asked for it. */
  emit(item: unknown): Promise<void>;
  /** The same, for an item that is made only once it has been asked for. */
  emitLazily(make: () => Promise<unknown>): Promise<void>;
  /** Says that only items are left to send, which a draining host waits for. */
  finishing(): void;
  /** Takes the `data` of each `tell` that the client sends to this call. What it throws ends the call. */
  onTold(listener: (data: Json) => void): void;
}

/** Resolves to the call's result, after its items. */
type Operation = (request: Record<string, unknown>, context: OperationContext) => Promise<unknown>;

function operation<T>(
  schema: z.ZodType<T>,
  run: (request: T, context: OperationContext) => Promise<unknown>,
): Operation {
  return async (request, context) => run(validate(schema, request, "INVALID_OPTIONS", "The call"), context);
}

// The environment checks each of these, with the errors that its other callers get.
const inputs = z.array(z.custom<RolloutInput>());
const completions = z.array(z.custom<MessagesInput>());
const toldSchema = z.object({ policy_version: z.number() });
const ROWS_PER_ITEM = 256;

/** Each of these may hold many rows or results for a client that has not asked for them yet. */
export const STREAMING = new Set(["evaluate", "batches", "get_dataset"]);

export const OPERATIONS = new Map<string, Operation>([
  [
    "run_group",
    operation(callSchema.extend({ inputs }), ({ inputs, ...given }, { env, options }) =>
      env.runGroup(inputs, options(given)),
    ),
  ],
  [
    "score",
    operation(scoreSchema.extend({ inputs, completions }), ({ inputs, completions, ...given }, { env, options }) =>
      env.score(inputs, completions, options(given)),
    ),
  ],
  [
    "evaluate",
    operation(evaluateSchema, async (given, { env, options, emit, finishing }) => {
      const groups = env.stream(options(given));
      // The loop throws whatever this rejects with.
      groups.metadata.then(finishing, () => {});
      for await (const group of groups) await emit(group);
      return groups.metadata;
    }),
  ],
  [
    "batches",
    operation(batchesSchema, async (given, { env, options, emitLazily, onTold }) => {
      const feed = env.batches({ ...options(given), batchSize: given.batch_size });
      const batches = feed[Symbol.asyncIterator]();
      onTold((data) => feed.setPolicyVersion(validate(toldSchema, data, "INVALID_OPTIONS", "The tell").policy_version));
      try {
        // It ends only by cancellation, or with an error.
        for (;;) await emitLazily(async () => ({ ...(await batches.next()).value, position: feed.position }));
      } finally {
        await batches.return?.();
      }
    }),
  ],
  [
    "get_dataset",
    operation(selectionSchema, async (given, { env, emit, finishing }) => {
      const rows = await env.getDataset(camelCased(given));
      finishing();
      for (let at = 0; at < rows.length; at += ROWS_PER_ITEM) await emit(rows.slice(at, at + ROWS_PER_ITEM));
      return null;
    }),
  ],
]);
