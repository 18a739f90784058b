// The waist: everything that can run a group implements `Backend`, and knows nothing of runs.

import type { JsonObject } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import type { Call, HttpRoute, UserNotice } from "./call.js";
import type { Capabilities } from "./capabilities.js";
import type { EnvFile } from "./env-files.js";
import type { GroupRequest } from "./group-request.js";
import type { RubricWeights } from "./metadata.js";
import type { DescribeRequest, Description, OnDescribeProgress } from "./selection.js";
import type { Controls } from "./session.js";

/** What a caller may know of an environment that it did not load itself. */
export interface EnvInfo {
  env_id: string;
  /** The environment's arguments, with secrets redacted. */
  env_args: JsonObject;
  /** Changes when a hidden argument that is no credential does. An older host does not say. */
  env_args_check?: string | null;
  env_hash: string | null;
  /** An older host does not list them. */
  env_files?: EnvFile[] | null;
  /** Whether it is in the catalog. An older host does not say. */
  built_in?: boolean;
  sampling_args: JsonObject;
  models: string[];
  hidden_metrics: string[];
  /** An older host does not say. */
  weights?: RubricWeights;
  has_baseline: boolean;
  /** Whether any rubric has a `scoreGroup` entry. An older host does not say. */
  scores_groups?: boolean;
  /** The plan or manifest that the environment was loaded from, if any. */
  plan: { hash: string; frozen: boolean } | null;
  /** What a manifest pins of the policy. An older host does not say. */
  frozen_policy?: FrozenPolicy;
  /** How a session steps each source, or a lone environment under "". An agent cannot be stepped, and has no entry. */
  controls: Record<string, Controls>;
  /** The sources of an `EnvGroup`, by name. */
  sources: Record<string, SourceInfo>;
}

export interface FrozenPolicy {
  /** The plan's model, or each entry of its matrix, with the sampling that it lays over the sources'. */
  entries: { model: string | null; sampling: JsonObject }[];
  /** The sampling arguments of each source that is trained on. */
  sampling_by_source: Record<string, JsonObject>;
}

/** What a caller needs to schedule one source of an `EnvGroup`. */
export interface SourceInfo {
  ratio: number;
  group_size: number | null;
  max_concurrent: number | null;
  held_out: boolean;
}

/** Each request settles once. A cancelled one rejects with `CANCELLED`. */
export interface Backend {
  readonly info: EnvInfo;
  readonly limits: Limits;
  /** The caller reads these, and asks for nothing else. */
  readonly capabilities: Capabilities;
  /** How many model calls it can have open at once, if it knows. */
  maxSockets?(): number;
  /** Whether another machine makes the calls of this route, so that they take no socket here. */
  callsElsewhere?(route: HttpRoute): boolean;
  /** Passes a notice on to whoever listens to this back end's events, if it has any. */
  emitNotice?(notice: UserNotice): void;
  describe(requestId: string, request: DescribeRequest, onProgress?: OnDescribeProgress): Promise<Description>;
  /** One page of the call's selection, from `offset` on: `DatasetRow[]` as JSON. */
  getRows(requestId: string, call: Call, offset: number): Promise<string>;
  /**
   * Resolves to a group block, and rejects only when the whole run cannot go on.
   * `attempt` counts from 1, and is higher for a group that was already tried elsewhere.
   */
  runGroup(requestId: string, call: Call, request: GroupRequest, attempt?: number): Promise<Buffer>;
  cancel(requestId: string): void;
  /** No more requests will come for this call. */
  release(call: Call): void;
  close(): Promise<void>;
}
