import { addUsage, type TokenUsage, type Usage } from "../../records/result.js";
import { POLICY } from "../../records/summary.js";

/** Tokens, summed for each model. */
export class UsageTally {
  readonly #models = new Map<string, Usage>();
  #policy: Usage | null = null;

  add({ policy, models }: TokenUsage): void {
    this.addCall(POLICY, policy);
    for (const [name, usage] of Object.entries(models)) this.addCall(name, usage);
  }

  addCall(role: string, usage: Usage | null): void {
    if (!usage) return;
    if (role === POLICY) this.#policy = addUsage(this.#policy, usage);
    else this.#models.set(role, addUsage(this.#models.get(role), usage));
  }

  get total(): TokenUsage {
    const byName = [...this.#models].sort(([a], [b]) => (a < b ? -1 : 1));
    return { policy: this.#policy, models: Object.fromEntries(byName) };
  }
}
