import { rebuildCalls } from "../../records/actors.js";
import type { EnvInfo } from "../../records/backend.js";
import type { UserNotice } from "../../records/call.js";
import type { RolloutResult } from "../../records/result.js";

interface Asked {
  row: number;
  seed: number;
  /** The messages of the policy's one call, as JSON. */
  messages: string;
}

/**
 * Finds the single-turn sources to which a new seed gives no new problem, by following one task of each into its next
 * pass. A longer episode may keep its problem from the first prompt, as a word to guess, so it cannot be judged.
 */
export class ReseedCheck {
  /** Null until one of the source's groups has ended. A source is removed once it has been judged. */
  readonly #followed = new Map<string, Asked | null>();

  constructor(controls: EnvInfo["controls"]) {
    for (const [source, { single_step }] of Object.entries(controls)) {
      if (single_step) this.#followed.set(source, null);
    }
  }

  /** Takes one rollout of each group that did not fail. */
  noticeFor(source: string, rollout: RolloutResult): UserNotice | undefined {
    const before = this.#followed.get(source);
    const { row, seed } = rollout;
    if (before === undefined || (before && (before.row !== row || before.seed === seed))) return undefined;
    const [call] = rebuildCalls(rollout.prompt, rollout.trajectory);
    if (!call) return undefined;
    const messages = JSON.stringify(call.sent);
    if (!before) {
      this.#followed.set(source, { row, seed, messages });
      return undefined;
    }
    this.#followed.delete(source);
    if (messages !== before.messages) return undefined;
    const ofSource = source === "" ? "" : ` of "${source}"`;
    return {
      code: "RESEED_UNUSED",
      message: `The task ${JSON.stringify(rollout.example_id)}${ofSource} got the same prompt with a new seed. reseedEachPass does not change rows, so if they hold the problems, ask for more rows, as with reasoning-gym's size.`,
    };
  }
}
