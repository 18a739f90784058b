import { RollpoolError } from "../../core/errors.js";
import { redactObject } from "../../core/redact.js";
import { requireCapability } from "../../records/capabilities.js";
import type { GroupOverrides } from "../../records/group-request.js";
import { passSeed } from "../../records/identity.js";
import type { RolloutResult } from "../../records/result.js";
import { readSamplingArgs, stackOverrides } from "../../records/sampling.js";
import { actorsIn } from "../../scoring/rubric/advantages.js";
import type { CallScope } from "../call-scope.js";
import type { SelectedRows } from "../selected-rows.js";
import { FeedSource } from "./feed-source.js";
import type { SourceMix } from "./mix.js";
import { frozenPlanNotice } from "./notices.js";
import type { CheckedBatches, FeedPosition } from "./options.js";
import { PassRates } from "./pass-rates.js";
import { checkSources } from "./refusals.js";
import { ReseedCheck } from "./reseed-check.js";
import type { Turn } from "./source-sampler.js";
import { type CheckedChanges, mixOf, type Steering, withChanges } from "./steering.js";
import { TaskFinder } from "./task-finder.js";

/** What a feed trains on, as its options and its trainer's steering have it: which tasks, in what mix, asked how. */
export class Curriculum {
  readonly sources: readonly FeedSource[];
  readonly #scope: CallScope;
  readonly #options: CheckedBatches;
  readonly #tasks: TaskFinder;
  readonly #passRates: PassRates | undefined;
  readonly #reseeds: boolean;
  readonly #reseedCheck: ReseedCheck | undefined;
  #steering: Steering | undefined;
  #retiredRows: ReadonlySet<number> = new Set();
  /** The model and the sampling, where they have been steered. */
  #policyOverrides: GroupOverrides | undefined;
  #mix: SourceMix<FeedSource>;

  constructor(scope: CallScope, options: CheckedBatches, rows: SelectedRows) {
    const { position } = options;
    const isWanted = (turn: Turn): boolean => !this.isRetired(turn) && !this.#passRates?.isResting(turn);
    this.#scope = scope;
    this.#options = options;
    this.sources = rows.sources
      .filter(({ held_out }) => !held_out)
      .map((source) => new FeedSource(source, rows, options, isWanted));
    checkSources(options, this.sources);
    this.#tasks = new TaskFinder(this.sources, rows.ids);
    const byName = new Map(this.sources.map((source) => [source.name, source]));
    const passOf = (row: number): number => byName.get(rows.sourceOf(row).name)?.sampler.pass ?? 0;
    this.#passRates = PassRates.of(options.restTasks, position?.resting, passOf);
    this.#reseeds = options.reseedEachPass ?? position?.reseed_each_pass ?? false;
    if (this.#reseeds) requireCapability(scope.backend.capabilities, "group_overrides");
    this.#reseedCheck = this.#reseeds ? new ReseedCheck(scope.backend.info.controls) : undefined;
    this.#mix = this.#adopt(position?.steering);
  }

  get mix(): SourceMix<FeedSource> {
    return this.#mix;
  }

  /** A feed that uses none of this has the position that release 0.1.0 gave. */
  get position(): Pick<FeedPosition, "steering" | "resting" | "reseed_each_pass"> {
    return {
      ...(this.#steering && { steering: structuredClone(this.#steering) }),
      ...(this.#passRates && { resting: this.#passRates.position }),
      ...(this.#reseeds && { reseed_each_pass: true }),
    };
  }

  /** Changes that are refused leave everything as it was. */
  steer(changes: CheckedChanges): void {
    this.#mix = this.#adopt(withChanges(this.#steering, changes, this.#tasks));
  }

  #adopt(steering: Steering | undefined): SourceMix<FeedSource> {
    const retiredRows = new Set(steering?.retired_rows);
    const mix = mixOf(this.sources, steering?.ratios ?? {}, retiredRows, this.#options.batchSize);
    const overrides = steering && this.#policyOverridesOf(steering);
    this.#steering = steering;
    this.#retiredRows = retiredRows;
    this.#policyOverrides = overrides;
    const { backend, settings } = this.#scope;
    const model = overrides?.model ?? this.#options.model;
    const notice = frozenPlanNotice(backend.info, model, overrides?.sampling ?? settings.sampling_overrides);
    if (notice) this.#scope.tellOnce(notice);
    return mix;
  }

  #policyOverridesOf({ model, sampling_args }: Steering): GroupOverrides | undefined {
    if (model === null && Object.keys(sampling_args).length === 0) return undefined;
    const { backend, settings } = this.#scope;
    requireCapability(backend.capabilities, "group_overrides");
    if (model !== null && settings.policy === "baseline") {
      throw new RollpoolError("INVALID_OPTIONS", "The scripted policy has no server to ask for another model.");
    }
    const sampling = stackOverrides(settings.sampling_overrides, readSamplingArgs(sampling_args));
    return { sampling, ...(model !== null && { model }) };
  }

  /** What a group that starts now is to record of the steering, if the model or the sampling has been steered. */
  get steeredPolicy(): RolloutResult["steering"] {
    if (!this.#steering || !this.#policyOverrides) return undefined;
    return { model: this.#steering.model, sampling_args: redactObject(this.#steering.sampling_args) };
  }

  isRetired({ row }: Turn): boolean {
    return this.#retiredRows.has(row);
  }

  /** How a group that starts now differs from the call's settings, if it does. */
  overridesFor({ pass }: Turn): GroupOverrides | undefined {
    if (!this.#reseeds || pass === 0) return this.#policyOverrides;
    return { ...this.#policyOverrides, env_seed: passSeed(this.#options.envSeed, pass) };
  }

  /** Takes a scored group once its turn is over. Until then, a restored feed would run it again. */
  learnFrom({ row, source }: Turn & { source: FeedSource }, rollouts: readonly RolloutResult[]): void {
    this.#passRates?.add(row, rewardsByActor(rollouts), this.#options.passThreshold);
    const notice = rollouts[0] && this.#reseedCheck?.noticeFor(source.name, rollouts[0]);
    if (notice) this.#scope.tellOnce(notice);
  }
}

/** A zero-sum game's own reward is always 0, which would pass for a task that is never solved. */
function rewardsByActor(rollouts: readonly RolloutResult[]): (number | null)[][] {
  const names = [...actorsIn(rollouts)];
  if (names.length === 0) return [rollouts.map(({ reward }) => reward)];
  return names.map((name) => rollouts.map(({ actors }) => actors?.[name]?.reward ?? null));
}
