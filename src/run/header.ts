import { checkOfHiddenValues } from "../core/hidden-values.js";
import { redactObject, redactUrls } from "../core/redact.js";
import { VERSION } from "../core/version.js";
import { CHAT, providerOf, routesOf } from "../records/call.js";
import { FORMAT_VERSION, type RunHeader } from "../records/metadata.js";
import { mergeSamplingArgs } from "../records/sampling.js";
import type { Layout } from "../store/results.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedRun } from "./options.js";
import type { Workload } from "./workload.js";

/** What `run.json` says of a new run, before its prices have been looked up. */
export function runHeaderOf(
  { id, backend: { info }, settings }: CallScope,
  workload: Omit<Workload, "request" | keyof Layout> & Pick<Layout, "groups">,
  options: Pick<CheckedRun, "model" | "modelRevision" | "passThreshold">,
): RunHeader {
  const { policy, replicas } = settings;
  const { selection = null } = workload;
  const policyUrls = routesOf({ policy, replicas, models: {} }).flatMap(({ base_url }) => base_url || []);
  const otherProviders = Object.entries(settings.models).map(([name, route]) => [name, providerOf(route)]);
  const samplingArgs = mergeSamplingArgs(info.sampling_args, settings.sampling_overrides);
  return {
    format_version: FORMAT_VERSION,
    run_id: id,
    created_at: new Date().toISOString(),
    method: workload.method,
    rescored_from: null,
    working_dir: null,
    env_id: info.env_id,
    env_args: redactObject(info.env_args),
    env_hash: info.env_hash,
    env_files: info.env_files ?? null,
    env_args_check: info.env_args_check ?? null,
    sampling_args_check: checkOfHiddenValues(samplingArgs),
    accepted_changes: [],
    model: options.model ?? null,
    model_revision: options.modelRevision ?? null,
    plan: info.plan,
    shard: workload.shard ?? null,
    base_url: policyUrls.map(redactUrls).join(",") || null,
    provider: policy === null || policy === "baseline" ? CHAT : providerOf(policy),
    scripted_policy: policy === "baseline",
    models: Object.fromEntries(Object.entries(settings.models).map(([name, { model }]) => [name, model])),
    model_providers: Object.fromEntries(otherProviders.filter(([, provider]) => provider !== CHAT)),
    prices: null,
    sampling_args: redactObject(samplingArgs),
    selection: selection && { split: selection.split, shuffle_seed: selection.shuffle_seed },
    row_filter: workload.rowFilter ?? null,
    num_examples: workload.groups,
    rollouts_per_example: workload.groupSize,
    num_rollouts: workload.rollouts,
    env_seed: settings.env_seed,
    max_total_tokens: settings.max_total_tokens,
    return_tokens: settings.return_tokens,
    state_columns: settings.state_columns,
    pass_threshold: options.passThreshold,
    hidden_metrics: [...info.hidden_metrics],
    rubric: { ...info.weights?.rubric },
    source_rubrics: structuredClone(info.weights?.source_rubrics ?? {}),
    dataset_fingerprint: workload.fingerprint,
    ...(workload.taskHashes && { task_hashes: workload.taskHashes }),
    versions: { rollpool: VERSION, node: process.versions.node },
    ...workload.inherited,
  };
}
