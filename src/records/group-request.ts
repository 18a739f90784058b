// What a back end can be asked to do with one group.
import type { JsonObject } from "../core/json.js";
import type { DatasetRow } from "./input.js";
import type { Message } from "./messages.js";
import type { StoredResult } from "./result.js";
import type { SavedReply } from "./saved-replies.js";

/** A rollout of an earlier run, to be scored again. */
interface SavedRollout {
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
  /** The row has no id of its own and no place in a run, so its seed comes from its hash. */
  anonymous?: boolean;
  completion?: Message[];
  saved?: SavedRollout;
}

interface Resumable {
  /** An `EarlierRollout` for each rollout, as JSON. With it, the answer may leave out the rollouts that are kept. */
  earlier?: string;
}

/** What one group does otherwise than its call's settings say. A feed's trainer may change these while it runs. */
export interface GroupOverrides {
  /** The policy's name, on the same servers. */
  model?: string;
  /** In place of the settings' `sampling_overrides`. */
  sampling?: JsonObject;
  env_seed?: number;
}

/** Plays and scores `size` rollouts of a row that the worker finds in its own dataset. */
export interface PlayRowRequest extends Resumable {
  kind: "play_row";
  /** The group's number within its run. It is also the row's position in the selection, unless `position` is given. */
  group: number;
  position?: number;
  /** The worker refuses a row that has another hash. */
  hash: string;
  size: number;
  /** Given by a feed: the version as the group is sent. The worker then follows it, and notes it on each step. */
  policy_version?: number;
  /** `GroupOverrides` as JSON. */
  overrides?: string;
  /** Whether no other selected row has this hash. Only a call with a cache says so. */
  unique?: boolean;
}

/** A group whose rows travel with the request. */
export interface MembersRequest extends Resumable {
  /** `play` runs the policy, `score` takes a completion for each member, and `rescore` a saved rollout. */
  kind: "play" | "score" | "rescore";
  /** The group's number within its run. */
  group: number;
  /** `Member[]` as JSON. */
  members: string;
}

/** Runs none of the environment's hooks, and records an error for each rollout of another request. */
interface FailRequest {
  kind: "fail";
  request: PlayRowRequest | MembersRequest;
  error: { code: string; message: string };
}

export type GroupRequest = (PlayRowRequest | MembersRequest | FailRequest) & {
  /** What earlier attempts at this group have paid for. */
  replies?: SavedReply[];
};

/** The number of the group that a request is for. */
export function groupOf(request: GroupRequest): number {
  return request.kind === "fail" ? request.request.group : request.group;
}

/** The size of what a request carries as JSON, which must fit in a frame. */
export function jsonBytesOf(request: GroupRequest): number {
  if (request.kind === "fail") return jsonBytesOf(request.request);
  const json = request.kind === "play_row" ? (request.overrides ?? "") : request.members;
  return Buffer.byteLength(json) + Buffer.byteLength(request.earlier ?? "");
}
