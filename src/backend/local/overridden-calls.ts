import type { Call, CallSettings, ModelRoute } from "../../records/call.js";
import type { GroupOverrides } from "../../records/group-request.js";

/** Makes the call that a group with overrides runs under. It has the id and the caller of the call that it is made from. */
export class OverriddenCalls {
  /** Groups come in long stretches with the same overrides. Those share a call, and so its models. */
  readonly #latest = new WeakMap<Call, { overrides: string; call: Call }>();

  /** `overrides` are `GroupOverrides` as JSON. */
  of(call: Call, overrides: string | undefined): Call {
    if (overrides === undefined) return call;
    const latest = this.#latest.get(call);
    if (latest?.overrides === overrides) return latest.call;
    const made = { ...call, settings: withOverrides(call.settings, JSON.parse(overrides)) };
    this.#latest.set(call, { overrides, call: made });
    return made;
  }
}

function withOverrides(settings: CallSettings, { model, sampling, env_seed }: GroupOverrides): CallSettings {
  const { policy, replicas } = settings;
  const renamed = (route: ModelRoute): ModelRoute => ({ ...route, model: model ?? route.model });
  return {
    ...settings,
    policy: policy === null || policy === "baseline" ? policy : renamed(policy),
    replicas: replicas.map(renamed),
    sampling_overrides: sampling ?? settings.sampling_overrides,
    env_seed: env_seed ?? settings.env_seed,
  };
}
