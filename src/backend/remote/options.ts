import { z } from "zod";
import { tokenOptions } from "../../core/token.js";
import { durationMs, functionOf } from "../../core/validation.js";

export interface ConnectOptions {
  /** The variable that holds the host's token. Default `ROLLPOOL_TOKEN`; if that is unset, none is sent. */
  tokenVar?: string;
  token?: string;
  /** How long to keep trying after a connection is lost, or to wait for a node. Default 2 minutes. */
  reconnectTimeoutMs?: number;
  /** A cluster's name. A `redis://` URL needs it. */
  queue?: string;
  /** Called when connecting has to wait for a cluster's first node. */
  onWaiting?: (message: string) => void;
}

export const queueOption = z.string().regex(/^[\w.-]{1,100}$/, "must be 1 to 100 letters, digits, _, . or -");

export const connectOptionsSchema = z.strictObject({
  ...tokenOptions,
  reconnectTimeoutMs: durationMs.default(120_000),
  queue: queueOption.optional(),
  onWaiting: functionOf<(message: string) => void>().optional(),
}) satisfies z.ZodType<ConnectOptions>;

export type ConnectSettings = z.output<typeof connectOptionsSchema>;
