import { discarded } from "../cost/replaced-calls.js";
import type { EarlierRollout } from "../records/earlier-rollouts.js";
import type { StoredResult, Warning } from "../records/result.js";
import { POLICY } from "../records/summary.js";
import type { Driver } from "./drivers/driver.js";
import { repeatDriver } from "./drivers/repeat.js";
import { savedDriver } from "./drivers/saved.js";
import type { GroupScope, RolloutIdentity } from "./group-scope.js";
import { Rollout } from "./rollout.js";

const PLAYED_AGAIN_WARNING: Warning = {
  code: "PLAYED_AGAIN",
  name: "resume",
  message:
    "Only its scoring had failed, but the policy had to play it again: the episode differs when replayed, and the rubric reads state that was not saved. Make the environment repeatable from its seed, or save that state.",
};

/** One place in a resumed group. It puts the earlier episode back if it can, and has the policy play only if not. */
export class ResumedRollout {
  readonly #scope: GroupScope;
  readonly #identity: RolloutIdentity;
  readonly #saved: StoredResult | undefined;
  readonly #freshDriver: Driver;
  /** Every try so far. The last one is current, and the others were given up. */
  readonly #tries: Rollout[] = [];
  #lacksState = false;

  constructor(scope: GroupScope, identity: RolloutIdentity, { result }: EarlierRollout, freshDriver: Driver) {
    this.#scope = scope;
    this.#identity = identity;
    this.#saved = result;
    this.#freshDriver = freshDriver;
    scope.abort.on(() => scope.abort.reason && this.#tries.at(-1)?.abort.abort(scope.abort.reason));
  }

  /** Whether the rubric has asked the current try for state that the run did not save. */
  get lacksState(): boolean {
    return this.#lacksState;
  }

  /** Resolves to a rollout that has been played and scored alone. Never rejects. */
  async play(): Promise<Rollout> {
    for (const driver of this.#restoringDrivers()) {
      const rollout = await this.#try(driver);
      if (this.#scope.abort.reason || (rollout.ending && !this.#lacksState)) return rollout;
      await rollout.cleanUp();
    }
    return this.playAfresh();
  }

  playAfresh(): Promise<Rollout> {
    return this.#try(this.#freshDriver);
  }

  /** Running the hooks again rebuilds whatever a rubric may read. The record has less, but costs no model call. */
  #restoringDrivers(): Driver[] {
    const saved = this.#saved;
    if (!saved) return [];
    const fromRecord = savedDriver(saved, (error, rollout) => {
      this.#lacksState = true;
      rollout.abort.abort(error);
    });
    return hooksCalledModel(saved) ? [fromRecord, repeatDriver(saved)] : [repeatDriver(saved), fromRecord];
  }

  async #try(driver: Driver): Promise<Rollout> {
    const amendResult = (result: StoredResult, hasEnded: boolean): StoredResult =>
      this.#withEarlierTries(driver.amendResult?.(result, hasEnded) ?? result, driver);
    const rollout = new Rollout(this.#scope, this.#identity, { ...driver, amendResult });
    this.#tries.push(rollout);
    this.#lacksState = false;
    const { reason } = this.#scope.abort;
    if (reason) rollout.abort.abort(reason);
    else await rollout.play();
    return rollout;
  }

  #withEarlierTries(result: StoredResult, driver: Driver): StoredResult {
    const wastedCalls = this.#tries.slice(0, -1).flatMap(({ models }) => models.paidCalls.map(discarded));
    const paid_calls = [...wastedCalls, ...(result.timing.paid_calls ?? [])];
    const isPlayedAgain = this.#saved !== undefined && driver === this.#freshDriver;
    const warnings = isPlayedAgain ? [...result.warnings, { ...PLAYED_AGAIN_WARNING }] : result.warnings;
    return { ...result, warnings, timing: { ...result.timing, paid_calls } };
  }
}

/** Whether another model, such as a simulated user, was called before scoring began. It would not answer alike twice. */
function hooksCalledModel({ timing: { spans } }: StoredResult): boolean {
  const scoringStart = spans.find(({ kind }) => kind === "scoring")?.start_ms ?? Number.POSITIVE_INFINITY;
  return spans.some(({ kind, name, start_ms }) => kind === "model" && name !== POLICY && start_ms < scoringStart);
}
