// The changes that a user can accept when resuming: to the environment's own code, and to values that a run hides.
import { checksDiffer, hiddenNames } from "../core/hidden-values.js";
import { canonicalJson } from "../core/json.js";
import { type MessageText, option, words } from "../core/wording.js";
import { changedFiles, isSameCode } from "../records/env-files.js";
import type { AcceptedChange, RunHeader } from "../records/metadata.js";
import { changedTasks } from "../records/task-hashes.js";

/** The paths of the hidden values, in arguments of which at least one such value has changed. */
export function changedHiddenValues(saved: RunHeader, wanted: RunHeader): string[] {
  return (["env_args", "sampling_args"] as const).flatMap((key) => {
    // The check also covers the visible arguments, whose change is reported by itself.
    if (canonicalJson(saved[key]) !== canonicalJson(wanted[key])) return [];
    return checksDiffer(saved[`${key}_check`], wanted[`${key}_check`]) ? hiddenNames(wanted[key]) : [];
  });
}

/** The user's files that changed. It is empty if the change is to a built-in or to a plan's settings. */
function editedFiles(saved: RunHeader, wanted: RunHeader): string[] {
  if (isSameCode(saved, wanted) || (saved.env_hash === null) !== (wanted.env_hash === null)) return [];
  const listsFiles = saved.env_files && wanted.env_files;
  // Release 0.1.0 has one hash for a plan and its sources, so only a lone file is known to be what changed.
  const files = listsFiles ? changedFiles(saved, wanted) : (wanted.env_files ?? []).slice(0, 1);
  return files.every(({ kind }) => kind === "code") ? files.map(({ path }) => path) : [];
}

/** The saved header as it would be once its changes were accepted. Any other difference is still there. */
export function withChangesAccepted(saved: RunHeader, wanted: RunHeader): RunHeader {
  const code = editedFiles(saved, wanted);
  const tasks = changedTasks(saved, wanted);
  const files = [...code, ...tasks.map((name) => `${name}/`)];
  const hidden_values = changedHiddenValues(saved, wanted);
  if (files.length === 0 && hidden_values.length === 0) return saved;
  const change: AcceptedChange = { at: wanted.created_at, files, hidden_values };
  return {
    ...saved,
    ...(code.length > 0 && { env_hash: wanted.env_hash, env_files: wanted.env_files }),
    ...(tasks.length > 0 && { task_hashes: wanted.task_hashes }),
    env_args_check: wanted.env_args_check,
    sampling_args_check: wanted.sampling_args_check,
    accepted_changes: [...saved.accepted_changes, change],
  };
}

/** What to do about a run whose only differences are those that `withChangesAccepted` has just recorded. */
export function adviceOnChanges({ accepted_changes }: RunHeader): MessageText {
  const accept = option("acceptChanges");
  if (accepted_changes.at(-1)?.files.length === 0) {
    return words`Give the earlier value, or start a new run. If only a credential was rotated, resume with ${accept}, which records the change in the run.`;
  }
  return words`Undo the change and resume; rollpool rescore can then score the whole run with the new code. To mix old and new results instead, resume with ${accept}, which records the change in the run.`;
}
