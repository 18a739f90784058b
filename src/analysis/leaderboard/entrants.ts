// Joins runs into the rows of a leaderboard.

import { canonicalJson } from "../../core/json.js";
import type { RunHeader } from "../../records/metadata.js";
import { entryNameOf } from "../../store/matrix.js";
import { MeanColumn, Numbering } from "../compare/examples.js";
import { dropLabelSources, environmentColumns } from "./columns.js";
import { labelsOf, type Settings } from "./labels.js";
import type { ScoredGroup, ScoredRun } from "./scored-run.js";

/** A group, with its column and the number that its example has in every run. */
export interface PlacedGroup extends ScoredGroup {
  source: string;
  example: number;
}

/** A model with one set of settings, and its runs. */
export interface Entrant {
  label: string;
  model: string | null;
  runs: ScoredRun[];
  groups: PlacedGroup[];
  /** Each example's mean reward, for pairing. Groups with the same content are pooled, as in a comparison. */
  rewards: MeanColumn;
}

interface Joined {
  identity: string;
  first: ScoredRun;
  runs: ScoredRun[];
  groups: PlacedGroup[];
  examples: Set<number>;
}

/** Runs of one model with equal settings join, unless they share an example: those are rivals or repeats. */
export function entrantsOf(runs: readonly ScoredRun[]): Entrant[] {
  const numbering = new Numbering();
  dropLabelSources(runs);
  const environments = environmentColumns(runs);
  const rows: Joined[] = [];
  for (const run of runs) {
    const groups = run.groups.map((group): PlacedGroup => {
      const source = group.source ?? environments.get(run) ?? "";
      return Object.assign(group, { source, example: numbering.numberOf(source, group.input_hash) });
    });
    const identity = canonicalJson([nameOf(run), ...policySettings(run.metadata)]);
    const known = rows.find((row) => row.identity === identity && canJoin(row, run, groups));
    const row = known ?? { identity, first: run, runs: [], groups: [], examples: new Set<number>() };
    if (!known) rows.push(row);
    row.runs.push(run);
    for (const group of groups) {
      row.groups.push(group);
      row.examples.add(group.example);
    }
  }
  const labels = labelsOf(
    rows.map(({ first }) => ({
      name: nameOf(first),
      settings: [...policySettings(first.metadata), first.metadata.env_args, { run: first.name }],
    })),
  );
  return rows.map(({ first, runs, groups }, at) => {
    return { label: labels[at] ?? "", model: first.metadata.model, runs, groups, rewards: rewardsOf(groups) };
  });
}

function canJoin(row: Joined, { metadata }: ScoredRun, groups: readonly PlacedGroup[]): boolean {
  // Shards of one run may share an example, if the dataset repeats a row.
  const isOtherShard = ({ metadata: other }: ScoredRun): boolean =>
    other.shard !== null &&
    other.shard.count === metadata.shard?.count &&
    other.shard.index !== metadata.shard.index &&
    other.plan?.hash === metadata.plan?.hash;
  return row.runs.every(isOtherShard) || !groups.some(({ example }) => row.examples.has(example));
}

function nameOf({ dir, metadata: { model, scripted_policy } }: ScoredRun): string {
  const entryName = entryNameOf(dir);
  if (entryName !== undefined && entryName !== model) return entryName;
  return scripted_policy ? "scripted policy" : (model ?? "no model");
}

/** The settings that make one model two rows, with those that make the best label first. */
function policySettings(run: RunHeader): Settings[] {
  return [
    { ...run.sampling_args, revision: run.model_revision, max_total_tokens: run.max_total_tokens },
    { provider: run.provider, url: run.base_url },
  ];
}

function rewardsOf(groups: readonly PlacedGroup[]): MeanColumn {
  const rewards = new MeanColumn();
  for (const { example, rewardSum, scored } of groups) rewards.add(example, rewardSum, scored);
  return rewards;
}
