// The waist: everything that can run a group implements `Backend`, and knows nothing of runs.

import type { JsonObject } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import type { DatasetRow } from "./input.js";
import type { Message } from "./messages.js";
import type { StoredResult } from "./result.js";
import type { Controls } from "./session.js";

/** What a caller may know of an environment that it did not load itself. */
export interface EnvInfo {
  env_id: string;
  /** Redacted. */
  env_args: JsonObject;
  env_hash: string | null;
  sampling_args: JsonObject;
  models: string[];
  hidden_metrics: string[];
  has_baseline: boolean;
  /** If it was loaded from a run file or a manifest. */
  plan: { hash: string; frozen: boolean } | null;
  /** How to step it: by `source` for a group, and otherwise under "". An agent cannot be stepped, and has no entry. */
  controls: Record<string, Controls>;
  /** Those of an `EnvGroup`, by name. */
  sources: Record<string, SourceInfo>;
}

/** What a caller needs to schedule one source of a group. */
export interface SourceInfo {
  ratio: number;
  group_size: number | null;
  max_concurrent: number | null;
  held_out: boolean;
}

export interface HttpRoute {
  via: "http";
  model: string;
  base_url: string;
  api_key: string | null;
  /** Where the key was looked for, to name it when the server refuses. */
  api_key_var: string | null;
  headers: Record<string, string>;
  max_retries: number;
}
export interface RelayRoute {
  via: "relay";
  model: string;
  base_url: string | null;
  max_retries: number;
  /** What to say when the key is refused, for client settings that stay with their caller. */
  key_advice?: string;
}
export type ModelRoute = HttpRoute | RelayRoute;

export interface SelectionRequest {
  split: "train" | "eval";
  shuffle_seed: number | null;
  limit: number | null;
}

/** A selection as `describe` found it: enough for any worker to find the same rows. */
export interface Selection {
  split: "train" | "eval";
  shuffle_seed: number | null;
  count: number;
  /** The length of the split, where a shuffle needed it. */
  total: number | null;
  /** Whether a worker holds these rows of an iterable, rather than reading along with the run. */
  held: boolean;
}

export interface CacheSettings {
  dir: string;
  /** What stands for each model's server in a key, by role. A scripted policy has none. */
  endpoints: Record<string, string>;
  /** What no file may hold. */
  secrets: string[];
}

/** Sent once to each worker that takes part in a call. */
export interface CallSettings {
  run_id: string;
  policy: ModelRoute | "baseline" | null;
  /** More servers of the policy's model. */
  replicas: ModelRoute[];
  models: Record<string, ModelRoute>;
  /** Whether each model call first asks the caller for a `PERMIT`. */
  paced: boolean;
  /** Whether the caller is told of each `OVERLOAD`, and lowers its concurrency. */
  adaptive: boolean;
  /** The call's own. Null takes out one of the environment's. */
  sampling_overrides: JsonObject;
  timeout_ms: number;
  max_total_tokens: number | null;
  return_tokens: boolean;
  env_seed: number;
  state_columns: string[];
  selection: Selection | null;
  /** It names a path, so it has no place in what crosses a network. */
  cache?: CacheSettings;
}

/** What a model call came to, in the same form from a socket and from a caller's own client. */
export type Exchange =
  | { kind: "reply"; status: number; headers: Record<string, string>; body: string }
  | { kind: "unreachable"; code: string | null; message: string }
  | { kind: "threw"; code: string; message: string };

/** The `model_call` operation: `body` is a chat request as JSON, for the caller's client named `role`. */
export type Relay = (role: string, body: string, signal: AbortSignal) => Promise<Exchange>;

/** Roles for which a relay calls no model. No model's name may start with "@". */
export const PERMIT = "@permit";
export const OVERLOAD = "@overload";
export const replicaRole = (index: number): string => `@replica${index}`;

export interface Call {
  id: string;
  settings: CallSettings;
  relay: Relay;
}

/** A rollout of an earlier run, to be scored again. A host or a node takes none. */
export interface SavedRollout {
  result: StoredResult;
  replay: boolean;
}

/** One rollout of a group. With a `completion`, or if it is `saved`, it is only scored. */
export interface Member {
  position: number;
  row: DatasetRow;
  hash: string;
  /** Whether no other selected row has this hash. Only a call with a cache says so. */
  unique?: boolean;
  completion?: Message[];
  saved?: SavedRollout;
}

export type GroupRequest = {
  /** The group's number within its run. For a dataset, also its row's position in the selection. */
  group: number;
  /** Run nothing, and record this error for each rollout. */
  fail?: { code: string; message: string };
} & (
  | {
      hash: string;
      size: number;
      /** Where its row is, if not at `group`. */
      position?: number;
      /** As in `Member`. */
      unique?: boolean;
    }
  | {
      /** `Member[]` as JSON. */
      members: string;
    }
);

export const ROWS_PER_PAGE = 4096;

export interface DescribeRequest {
  selection: SelectionRequest;
  offset: number;
}
export interface Description {
  selection: Selection;
  fingerprint: string;
  /** One page of row hashes, joined, from `offset` on. */
  hashes: string;
  /** The same rows' sources, as JSON: a list of `[source, how many in a row]`. */
  sources: string;
}

/** Each request settles once. A cancelled one rejects with `CANCELLED`. */
export interface Backend {
  readonly info: EnvInfo;
  readonly limits: Limits;
  /** How many model calls it can have open at once, if it knows. */
  maxSockets?(): number;
  describe(requestId: string, request: DescribeRequest): Promise<Description>;
  /** One page of the call's selection, from `offset` on: `DatasetRow[]` as JSON. */
  getRows(requestId: string, call: Call, offset: number): Promise<string>;
  /** Resolves to a group block. Rejects only when the whole run cannot go on. */
  runGroup(requestId: string, call: Call, request: GroupRequest, attempt?: number): Promise<Buffer>;
  cancel(requestId: string): void;
  /** No more requests will come for this call. */
  release(call: Call): void;
  close(): Promise<void>;
}

/** The keys that a call's results and messages must not hold. */
export function secretsOf({ policy, replicas, models }: CallSettings): string[] {
  return [policy, ...replicas, ...Object.values(models)].flatMap((route) =>
    typeof route === "object" && route ? routeSecrets(route) : [],
  );
}

export function routeSecrets(route: ModelRoute): string[] {
  if (route.via !== "http") return [];
  const url = new URL(route.base_url);
  const named = [...Object.entries(route.headers), ...url.searchParams];
  const values = named.filter(([name]) => /key|token|secret|auth|cookie|sig/i.test(name)).map(([, value]) => value);
  return [route.api_key ?? "", url.password, ...values, ...values.map((value) => value.replace(/^\S+ /, ""))];
}
