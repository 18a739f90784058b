import { overridesSchema, settingsSchema } from "../../backend/protocol/network.js";
import { toJson, tryParseJson } from "../../core/json.js";
import type { Limits } from "../../core/limits.js";
import { validate } from "../../core/validation.js";
import type { Backend } from "../../records/backend.js";
import type { CallSettings } from "../../records/call.js";
import { readSamplingArgs } from "../../records/sampling.js";
import type { ModelAllowlist } from "./model-allowlist.js";

/** Sampling arguments lie two levels down in a call's settings, and may themselves be as deep as the limit. */
const SETTINGS_DEPTH = 2;

/** Checks the settings that a client sent as JSON. A worker trusts its pool, so it must see nothing unchecked. */
export function readCallSettings(
  text: string,
  { info, limits }: Pick<Backend, "info" | "limits">,
  allowlist: ModelAllowlist,
): CallSettings {
  const parsed = toJson(tryParseJson(text), "A call's settings", limits.maxDepth + SETTINGS_DEPTH);
  const { policy, replicas, models, ...rest } = validate(settingsSchema, parsed, "PROTOCOL_ERROR", "A call's settings");
  const declaredModels = Object.entries(models).filter(([name]) => info.models.includes(name));
  return {
    ...rest,
    sampling_overrides: readSamplingArgs(rest.sampling_overrides),
    policy: policy === null || policy === "baseline" ? policy : allowlist.route(policy),
    replicas: replicas.map((route) => allowlist.route(route)),
    models: Object.fromEntries(declaredModels.map(([name, route]) => [name, allowlist.route(route)])),
  };
}

/** Checks a group's overrides in the same way, and gives them back as JSON. */
export function readOverrides(text: string, limits: Limits): string {
  const parsed = toJson(tryParseJson(text), "A group's overrides", limits.maxDepth + SETTINGS_DEPTH);
  const { sampling, ...rest } = validate(overridesSchema, parsed, "PROTOCOL_ERROR", "A group's overrides");
  return JSON.stringify({ ...rest, sampling: sampling && readSamplingArgs(sampling) });
}
