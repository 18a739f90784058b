// What each `op` of the calls protocol does: it checks its arguments, and calls one method of the environment.
import { z } from "zod";
import type { Environment } from "../../client/environment.js";
import { RollpoolError } from "../../core/errors.js";
import type { Json } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import type { UserNotice } from "../../records/call.js";
import type { RolloutInput } from "../../records/input.js";
import type { MessagesInput } from "../../records/messages.js";
import type { BatchFeed } from "../../run/feed/feed.js";
import { FEED_NOTICE_CODES } from "../../run/feed/notices.js";
import type { CallOptions } from "../../run/options.js";
import {
  batchesSchema,
  callSchema,
  camelCased,
  evaluateSchema,
  scoreSchema,
  selectionSchema,
  steerSchema,
} from "./options.js";

export interface OperationContext {
  env: Environment;
  /** Aborts when the client cancels the call, or leaves. */
  signal: AbortSignal;
  /** Turns checked arguments into the library's options, adding the signal and a route for each model. */
  options(checked: z.output<typeof callSchema>): CallOptions;
  /** Where a `run_dir` is on the host. It throws if the client may not save there. */
  locate(runDir: string): string;
  /** Sends one item of the answer, once the client has asked for it. */
  emit(item: unknown): Promise<void>;
  /** Like `emit`, but the item is not made until the client has asked for it. */
  emitLazily(make: () => Promise<unknown>): Promise<void>;
  /** Says that the work is done and only items are left to send. A draining host waits for those. */
  markFinishing(): void;
  /** Lets other calls of the same connection find this call's feed. */
  offerFeed(feed: BatchFeed): void;
  feedOf(id: number): BatchFeed | undefined;
  /** Emits a notice on the host, as a call does that has no `onNotice`. */
  tellOperator(notice: UserNotice): void;
  /** Takes the `data` of each `tell` that the client sends to this call. What it throws ends the call. */
  onTell(listener: (data: Json) => void): void;
}

/** Resolves to the call's result, after its items. */
type Operation = (request: Record<string, unknown>, context: OperationContext) => Promise<unknown>;

function operation<T>(
  schema: z.ZodType<T>,
  run: (request: T, context: OperationContext) => Promise<unknown>,
): Operation {
  return async (request, context) => run(validate(schema, request, "INVALID_OPTIONS", "The call"), context);
}

// Inputs and completions pass unchecked here. The environment checks them, so every caller gets the same errors.
const inputs = z.array(z.custom<RolloutInput>());
const completions = z.array(z.custom<MessagesInput>());
const tellSchema = z.object({ policy_version: z.number() });
const ROWS_PER_ITEM = 256;

/** These operations may each hold many rows or results for a client that has not asked for them yet. */
export const STREAMING_OPS = new Set(["evaluate", "batches", "get_dataset"]);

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
    operation(evaluateSchema, async (given, { env, options, emit, markFinishing }) => {
      const groups = env.stream(options(given));
      // A rejection can be ignored here, because the loop below throws the same error.
      groups.metadata.then(markFinishing, () => {});
      for await (const group of groups) await emit(group);
      return groups.metadata;
    }),
  ],
  [
    "batches",
    operation(batchesSchema, async ({ early_changes, early_versions, ...given }, context) => {
      const { env, options, locate, emitLazily, onTell } = context;
      const notices: UserNotice[] = [];
      const onNotice = (notice: UserNotice): void => {
        if (FEED_NOTICE_CODES.has(notice.code)) notices.push(notice);
        else context.tellOperator(notice);
      };
      const runDir = given.run_dir === undefined ? undefined : locate(given.run_dir);
      const feed = env.batches({ ...options(given), batchSize: given.batch_size, runDir, onNotice });
      for (const changes of early_changes) feed.steer(camelCased(changes));
      for (const version of early_versions) feed.setPolicyVersion(version);
      context.offerFeed(feed);
      const batches = feed[Symbol.asyncIterator]();
      onTell((data) => {
        const { policy_version } = validate(tellSchema, data, "INVALID_OPTIONS", "The tell");
        feed.setPolicyVersion(policy_version);
      });
      const nextBatch = async (): Promise<object> => {
        const { value: batch } = await batches.next();
        return { ...batch, position: feed.position, ...(notices.length > 0 && { notices: notices.splice(0) }) };
      };
      try {
        // A feed has no end, so this loop stops only when the call is cancelled or fails.
        while (true) await emitLazily(nextBatch);
      } finally {
        await batches.return?.();
      }
    }),
  ],
  [
    "steer",
    operation(steerSchema, async ({ call, changes }, { feedOf }) => {
      const feed = feedOf(call);
      if (!feed) throw new RollpoolError("CLOSED", "The feed has ended, so it cannot be steered.");
      feed.steer(camelCased(changes));
      return feed.position ?? null;
    }),
  ],
  [
    "get_dataset",
    operation(selectionSchema, async (given, { env, emit, markFinishing }) => {
      const rows = await env.getDataset(camelCased(given));
      markFinishing();
      for (let start = 0; start < rows.length; start += ROWS_PER_ITEM) {
        await emit(rows.slice(start, start + ROWS_PER_ITEM));
      }
      return null;
    }),
  ],
]);
