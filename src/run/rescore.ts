import type { Backend } from "../records/backend.js";
import type { Member } from "../records/group-request.js";
import type { Metadata } from "../records/metadata.js";
import { episodeCalls } from "../records/other-calls.js";
import type { StoredResult } from "../records/result.js";
import type { SavedGroups } from "../store/saved-groups.js";
import { groupRequest } from "./inputs.js";
import type { Workload } from "./workload.js";

/** A finished run that is to be scored again. */
export interface RescoreSource {
  dir: string;
  metadata: Metadata;
  /** Whether the environment's hooks and tools run again, in place of the saved state. */
  replay: boolean;
}

/** The saved run's groups, in its order, each read only when it is sent. */
export function rescoreWorkload(
  { dir, metadata: old, replay }: RescoreSource,
  saved: SavedGroups,
  backend: Backend,
): Workload {
  const { model, model_revision, base_url, provider, scripted_policy, sampling_args, selection } = old;
  return {
    method: "rescore",
    groups: saved.groups,
    rollouts: old.num_rollouts,
    groupSize: old.rollouts_per_example,
    fingerprint: old.dataset_fingerprint,
    shard: old.shard,
    inherited: {
      model,
      model_revision,
      base_url,
      provider,
      scripted_policy,
      sampling_args,
      sampling_args_check: old.sampling_args_check,
      selection,
      row_filter: old.row_filter,
      max_total_tokens: old.max_total_tokens,
      return_tokens: old.return_tokens,
      rescored_from: { run_id: old.run_id, path: dir, replayed: replay },
    },
    sizeOf: (group) => saved.sizeOf(group),
    order: () => saved.order(),
    request: (group) =>
      groupRequest(
        "rescore",
        group,
        saved.read(group).map((result) => memberOf(result, replay)),
        backend,
      ),
  };
}

/**
 * The row is rebuilt from the result, so the dataset is never read. The result leaves out what the row now holds, and
 * its old spans and judges' calls, to keep the request small.
 */
function memberOf(result: StoredResult, replay: boolean): Member {
  const { example_id, task, source, answer, info, timing } = result;
  const other_calls = episodeCalls(result.other_calls);
  return {
    position: result.row,
    hash: result.input_hash,
    row: { example_id, task, source, answer, info },
    saved: { result: { ...result, answer: null, info: {}, other_calls, timing: { ...timing, spans: [] } }, replay },
  };
}
