// What crosses a network, with the schemas that each side checks it by.

import { z } from "zod";
import { errorRecordSchema } from "../../core/errors.js";
import { jsonObjectSchema } from "../../core/json.js";
import { durationMs, wholeNumber } from "../../core/validation.js";
import { CHAT, type HttpRoute } from "../../records/call.js";
import { DIGEST_LENGTH } from "../../records/identity.js";
import { replyUpdateSchema, savedReplySchema } from "../../records/saved-replies.js";
import { strayErrorSchema } from "../../records/stray-error.js";

/** A host's path for frames, below its base URL. */
export const FRAMES_PATH = "/rollpool/frames";
/** Frames are a byte stream, cut into WebSocket messages of at most this many bytes. */
export const CHUNK_BYTES = 2 ** 18;

/** The most rollouts that a client may ask for in one group. */
export const MAX_GROUP_SIZE = 65_536;

/** How much of one client's inputs a host holds at once, at the least. It refuses a client that sends more. */
export const MAX_HELD_INPUT_BYTES = 2 ** 28;

const id = z.string().min(1).max(100);
/** A request's id is echoed in a frame's header, which holds 255 bytes, so each character must take one byte. */
const request_id = z.string().regex(/^[ -~]{1,100}$/, "must be 1 to 100 printable ASCII characters");
const name = z.string().max(1000);
const attempt = wholeNumber(1);
const split = z.enum(["train", "eval"]);
const hash = z.string().length(DIGEST_LENGTH);

const selectionSchema = z.object({
  split,
  shuffle_seed: z.int().nullable(),
  count: wholeNumber(1),
  total: wholeNumber(1).nullable(),
  held: z.boolean(),
});

/** A route that crosses a network has no field for a key, a header or a variable's name. */
const routeSchema = z.object({
  /** `host` asks the other side to call the server itself. `base_url` is then its `serverName`, which its operator must have allowed. */
  via: z.enum(["host", "relay"]),
  model: name,
  base_url: z.string().max(4000).nullable(),
  max_retries: wholeNumber(0),
  key_advice: name.optional(),
});
export type NetworkRoute = z.infer<typeof routeSchema>;

export const settingsSchema = z.object({
  run_id: id,
  policy: z.union([routeSchema, z.literal("baseline")]).nullable(),
  replicas: z.array(routeSchema).max(256),
  models: z.record(name, routeSchema),
  paced: z.boolean(),
  adaptive: z.boolean(),
  // A client of release 0.1.0 sends none of the next three.
  throttled: z.boolean().default(false),
  outage_timeout_ms: durationMs.nullable().default(null),
  request_timeout_ms: durationMs.nullable().default(null),
  sampling_overrides: jsonObjectSchema,
  timeout_ms: durationMs,
  max_total_tokens: wholeNumber(1).nullable(),
  return_tokens: z.boolean(),
  env_seed: z.int(),
  state_columns: z.array(name).max(1000),
  selection: selectionSchema.nullable(),
  keeps_replies: z.boolean().optional(),
  repeats_rows: z.boolean().optional(),
  shares_images: z.boolean().optional(),
  reads_actors: z.boolean().optional(),
});
export type NetworkSettings = z.infer<typeof settingsSchema>;

export const overridesSchema = z.object({
  model: name.optional(),
  sampling: jsonObjectSchema.optional(),
  env_seed: z.int().optional(),
});

export const exchangeSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("reply"), status: z.int(), headers: z.record(name, z.string()), body: z.string() }),
  z.object({ kind: z.literal("unreachable"), code: name.nullable(), message: z.string() }),
  z.object({ kind: z.literal("threw"), code: name, message: z.string() }),
]);

const requestHeader = { request_id, attempt };
const group = wholeNumber(0);
const earlier = z.string().optional();
const replies = z.array(savedReplySchema).optional();

/** A peer of release 0.1.0 may list no capabilities. */
export const capabilitiesSchema = z.array(id).max(1000).optional();

/**
 * Rescoring and failing a group are never asked over a network. Release 0.1.0 sends no `kind`, and its requests to
 * score are known by their members' completions.
 */
const groupRequestSchema = z.union([
  z.object({
    kind: z.literal("play_row").default("play_row"),
    group,
    hash,
    size: wholeNumber(1, MAX_GROUP_SIZE),
    position: wholeNumber(0).optional(),
    policy_version: wholeNumber(0).optional(),
    overrides: z
      .string()
      .max(2 ** 22)
      .optional(),
    replies,
    earlier,
  }),
  z.object({ kind: z.enum(["play", "score"]).default("play"), group, members: z.string(), replies, earlier }),
]);

const slotNeedSchema = z.object({ group, attempt, needs: wholeNumber(0) });

const noticeSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("overload") }),
  z.object({ kind: z.literal("stray"), stray: strayErrorSchema }),
  z.object({ kind: z.literal("slots"), groups: z.array(slotNeedSchema) }),
  z.object({ kind: z.literal("answered"), role: name }),
  z.object({ kind: z.literal("environment"), code: name, message: z.string() }),
  z.object({ kind: z.literal("replies"), group, update: replyUpdateSchema }),
  z.object({ kind: z.literal("overdue"), role: name, silent_ms: z.number() }),
]);

const grantSchema = z.object({
  is_slowed: z.boolean(),
  is_known_up: z.boolean(),
  ms_since_answer: z.number().nullable(),
});

const admissionEndSchema = z.union([
  z.object({ kind: z.enum(["answered", "away", "other"]) }),
  z.object({ kind: z.literal("busy"), retry_after_ms: z.number().nullable() }),
]);

export const toHostSchema = z.discriminatedUnion("op", [
  z.object({ op: z.literal("hello"), body: z.object({ protocol: z.int(), capabilities: capabilitiesSchema }) }),
  z.object({ op: z.literal("open"), body: z.object({ call_id: id, settings: z.string().max(2 ** 22) }) }),
  z.object({ op: z.literal("release"), body: z.object({ call_id: id }) }),
  z.object({ op: z.literal("cancel"), request_id }),
  z.object({ op: z.literal("model_reply"), request_id, body: exchangeSchema }),
  z.object({ op: z.literal("permit_reply"), request_id, body: z.object({ granted: z.boolean() }) }),
  z.object({ op: z.literal("slots_reply"), request_id, body: z.object({ held: wholeNumber(1) }) }),
  z.object({ op: z.literal("version_reply"), request_id, body: z.object({ version: wholeNumber(0).nullable() }) }),
  z.object({ op: z.literal("admit_reply"), request_id, body: grantSchema.nullable() }),
  z.object({
    op: z.literal("describe"),
    ...requestHeader,
    body: z.object({
      selection: z.object({
        split,
        shuffle_seed: z.int().nullable(),
        limit: wholeNumber(1).nullable(),
        with_ids: z.boolean().optional(),
      }),
      offset: wholeNumber(0),
    }),
  }),
  z.object({ op: z.literal("get_rows"), ...requestHeader, body: z.object({ call_id: id, offset: wholeNumber(0) }) }),
  z.object({
    op: z.literal("run_group"),
    ...requestHeader,
    body: z.object({ call_id: id, group: groupRequestSchema }),
  }),
]);
export type ToHost = z.infer<typeof toHostSchema>;

const descriptionSchema = z.object({
  selection: selectionSchema,
  fingerprint: z.string(),
  hashes: z.string(),
  sources: z.string(),
  ids: z.string().optional(),
  longest: z.array(z.object({ position: wholeNumber(0), length: wholeNumber(0) })).optional(),
  task_hashes: z.record(z.string(), z.string()).optional(),
});

export const fromHostSchema = z.discriminatedUnion("op", [
  z.object({
    op: z.literal("ready"),
    body: z.object({
      protocol: z.int(),
      capabilities: z.array(z.string()),
      /** `EnvInfo` and `Limits`, as JSON. */
      info: z.string(),
      limits: z.string(),
      /** The base URLs that the host calls itself. */
      allowed_models: z.array(z.string()),
    }),
  }),
  /** The host closes the connection after this frame. */
  z.object({ op: z.literal("refused"), body: z.object({ code: z.string(), message: z.string() }) }),
  /** `PoolStats` as JSON. */
  z.object({ op: z.literal("beat"), body: z.string() }),
  z.object({
    op: z.literal("result"),
    ...requestHeader,
    body: z.union([z.instanceof(Buffer), z.string(), descriptionSchema]),
  }),
  z.object({
    op: z.literal("progress"),
    request_id,
    body: z.object({ stage: z.enum(["reading", "hashing"]), rows: wholeNumber(0), total: wholeNumber(0).nullable() }),
  }),
  z.object({ op: z.literal("error"), ...requestHeader, body: errorRecordSchema }),
  z.object({
    op: z.literal("model_call"),
    request_id,
    body: z.object({ call_id: id, role: name, replica: wholeNumber(0).optional(), request: z.string() }),
  }),
  z.object({ op: z.literal("permit"), request_id, body: z.object({ call_id: id }) }),
  z.object({ op: z.literal("slots"), request_id, body: slotNeedSchema.extend({ call_id: id, has: wholeNumber(0) }) }),
  z.object({ op: z.literal("version"), request_id, body: z.object({ call_id: id, known: wholeNumber(0).nullable() }) }),
  z.object({
    op: z.literal("admit"),
    request_id,
    body: z.object({ call_id: id, role: name, is_under_way: z.boolean() }),
  }),
  z.object({ op: z.literal("admit_end"), request_id, body: admissionEndSchema }),
  z.object({ op: z.literal("notice"), body: z.object({ call_id: id, notice: noticeSchema }) }),
  z.object({ op: z.literal("cancel"), request_id }),
]);
export type FromHost = z.infer<typeof fromHostSchema>;

/** Gives one spelling, with no credentials, for the ways of writing a model server's URL, so that they can be compared. */
export function modelAddress(baseUrl: string): string {
  const { origin, pathname } = new URL(baseUrl);
  return origin + pathname.replace(/\/+$/, "").replace(/\/chat\/completions$/, "");
}

/**
 * Names a model server and its API, as a host lists it and as a client asks for it. For chat completions that is the
 * address alone. Any other provider is part of the name, so a peer that knows only chat completions finds no match.
 */
export function serverName({ provider, base_url }: Pick<HttpRoute, "provider" | "base_url">): string {
  if (base_url === null) return provider;
  return provider === CHAT ? modelAddress(base_url) : `${provider}:${modelAddress(base_url)}`;
}

export function* chunksOf(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}
