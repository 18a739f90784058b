import { z } from "zod";
import { type PoolOptions, poolOptionsSchema } from "../../backend/pool/options.js";
import { tokenOptions } from "../../core/token.js";
import { durationMs, wholeNumber } from "../../core/validation.js";
import { callOptionsSchema, type ModelChoice } from "../../run/options.js";

export interface AllowedModel {
  /** Default `chat`. Clients that name another provider for this URL are not served from here. */
  provider?: string;
  /** It may be left out if `provider` is given, for that provider's own URL and key variable. */
  baseUrl?: string;
  /** The variable that holds its key. Without it, no key is sent to `baseUrl`. */
  apiKeyVar?: string;
}

export interface ServerOptions extends PoolOptions {
  /** The address to listen on. Default 127.0.0.1. An address that is not loopback needs a token, or `openToAll`. */
  host?: string;
  /** Default 8000, or 0 with `primeRl`. With 0 a free one is picked. */
  port?: number;
  /** Also answers prime-rl at this ZeroMQ address, or this port of loopback. It needs the package `zeromq`. */
  primeRl?: string;
  /** The variable that holds the token which clients must send. Default `ROLLPOOL_TOKEN`, if that is set. */
  tokenVar?: string;
  /** The token itself, in place of `tokenVar`. */
  token?: string;
  /** Serves an address that is not loopback with no token. */
  openToAll?: boolean;
  /** Other names by which the host is reached, besides IP addresses, `localhost` and the machine's own name. */
  allowHosts?: readonly string[];
  /** The origins of web pages that may use the host. */
  allowOrigins?: readonly string[];
  /** The model servers that the host calls itself. Every other model call is relayed to the client. */
  allowModels?: readonly AllowedModel[];
  /** The environment's other models, for sessions and prime-rl, which have no client to relay to. */
  models?: Record<string, ModelChoice>;
  /** Rollouts in flight, shared fairly among clients. Default 1,024. */
  maxConcurrent?: number;
  /** How many requests of one client may wait to start. Default 20,000. */
  maxQueued?: number;
  /** How many sockets may be open. Default 16,384. */
  maxConnections?: number;
  /** The size limit of one JSON message or HTTP body. Default 16 MiB. */
  maxMessageBytes?: number;
  /** How many sessions may be open. Default 10,000. */
  maxSessions?: number;
  /** A session that has sent nothing for this long is closed. Default an hour. */
  sessionIdleMs?: number;
  /** The time limit of one reset or step of a session. Default 10 minutes. */
  stepTimeoutMs?: number;
  /** Shows sessions the hidden metrics too. */
  exposeHidden?: boolean;
  /** Lets Python clients record their feeds in this folder, each under the name that it gives as `run_dir`. */
  feedsDir?: string;
  /** How long `close` lets work in flight finish. Default 30 s. */
  drainTimeoutMs?: number;
}

const allowModelsOption = z
  .array(
    z
      .strictObject({ provider: z.string(), baseUrl: z.string(), apiKeyVar: z.string() })
      .partial()
      .refine(({ provider, baseUrl }) => (provider ?? baseUrl) !== undefined, "must have a baseUrl or a provider"),
  )
  .default([]);

export const serverOptionsSchema = poolOptionsSchema.extend({
  host: z.string().min(1).default("127.0.0.1"),
  port: wholeNumber(0, 65_535).optional(),
  primeRl: z.string().optional(),
  ...tokenOptions,
  openToAll: z.boolean().default(false),
  allowHosts: z.array(z.string()).default([]),
  allowOrigins: z.array(z.string()).default([]),
  allowModels: allowModelsOption,
  models: callOptionsSchema.shape.models,
  maxConcurrent: wholeNumber(1).default(1024),
  maxQueued: wholeNumber(1).default(20_000),
  maxConnections: wholeNumber(1).default(16_384),
  maxMessageBytes: wholeNumber(1024, 2 ** 28).default(2 ** 24),
  maxSessions: wholeNumber(0).default(10_000),
  sessionIdleMs: durationMs.default(3_600_000),
  stepTimeoutMs: durationMs.default(600_000),
  exposeHidden: z.boolean().default(false),
  feedsDir: z.string().min(1).optional(),
  drainTimeoutMs: z.union([z.literal(0), durationMs]).default(30_000),
});

export interface ServerSettings extends z.output<typeof serverOptionsSchema> {
  /** Only the program that started the host has its token, so a client may name any model server, and give its key. */
  isOwned?: boolean;
}
