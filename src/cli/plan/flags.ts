// How flags and a plan's own settings combine.
import { withModel, withProvider } from "../../plan/matrix.js";
import type { PlanSettings } from "../../plan/schema.js";
import type { EvalFlags } from "../evaluate/evaluate.js";

export interface PlanFlags extends Omit<EvalFlags, "model"> {
  model?: string;
  dryRun?: boolean;
  heldOut?: boolean;
  source?: string[];
}

export function withFlags(plan: PlanSettings, flags: PlanFlags): PlanFlags {
  // Flags that set the concurrency replace the plan's as a whole, since its bounds could contradict them.
  const ownLimit = flags.maxConcurrent ?? flags.minInflight ?? flags.initialInflight ?? flags.maxInflight;
  const own = asFlags({
    ...withProvider(withModel(plan, flags.model), flags.provider),
    ...(ownLimit && { concurrency: {} }),
  });
  return { ...own, ...flags, models: { ...own.models, ...flags.models } };
}

export function asFlags(plan: PlanSettings): PlanFlags {
  const models = Object.entries(plan.models ?? {}).map(
    ([name, { model, price, provider, base_url: baseUrl, api_key_var: apiKeyVar }]) => [
      name,
      { model, price, client: { provider, baseUrl, apiKeyVar } },
    ],
  );
  return {
    model: plan.model,
    modelRevision: plan.model_revision,
    provider: plan.provider,
    apiBaseUrl: plan.base_url === undefined ? undefined : [plan.base_url].flat(),
    apiKeyVar: plan.api_key_var,
    price: plan.price,
    models: Object.fromEntries(models),
    envSeed: plan.env_seed,
    timeout: plan.timeout,
    outageTimeout: plan.outage_timeout,
    requestTimeout: plan.request_timeout,
    maxCost: plan.max_cost,
    maxTotalTokens: plan.max_total_tokens,
    returnTokens: plan.return_tokens,
    requestsPerMinute: plan.requests_per_minute,
    minInflight: plan.concurrency?.min_inflight,
    initialInflight: plan.concurrency?.initial_inflight,
    maxInflight: plan.concurrency?.max_inflight,
    planGates: plan.gates,
  };
}

/** Where and how fast it runs may change. What is sampled may not. */
export function flagDrift(plan: PlanSettings, flags: PlanFlags): string[] {
  const judges = Object.entries(plan.models ?? {}).map(([name, { model }]) => [
    `the model "${name}"`,
    model,
    flags.models?.[name]?.model,
  ]);
  const pinned = [
    ["the model", plan.model, flags.model],
    ["the model's revision", plan.model_revision, flags.modelRevision],
    ["the environment's seed", plan.env_seed ?? 0, flags.envSeed],
    ["the token budget", plan.max_total_tokens ?? "none", flags.maxTotalTokens],
    ...judges,
  ];
  const changed = pinned.filter(([, was, now]) => was !== undefined && now !== undefined && was !== now);
  const sampling =
    (flags.maxTokens ?? flags.temperature ?? flags.samplingArgs) === undefined
      ? []
      : ["-t, -T and -S change the sampling"];
  const scripted = plan.model === "baseline" && plan.base_url === undefined;
  const server = scripted && flags.apiBaseUrl ? ["-b puts a model in place of the scripted policy"] : [];
  return [...changed.map(([what, was, now]) => `${what} was ${was}, and is ${now}`), ...sampling, ...server];
}
