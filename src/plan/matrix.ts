// The entries of a plan's matrix: their names, and which of the plan's settings each one takes.
import { RollpoolError } from "../core/errors.js";
import { canonicalJson, type Json } from "../core/json.js";
import { redactObject } from "../core/redact.js";
import { BUILT_IN_PROVIDERS } from "../model/providers/built-in.js";
import { CHAT } from "../records/call.js";
import { mergeGates } from "./gates.js";
import type { PlanSettings, WrittenEntry } from "./schema.js";

export interface MatrixEntry extends WrittenEntry {
  name: string;
  model: string;
}

/** The plan's entries, each with a model and a name. It is empty if the plan has no matrix. */
export function entriesOf({ matrix = [], model: commonModel }: PlanSettings): MatrixEntry[] {
  const entries = matrix.map(({ model = commonModel, ...entry }, at) => {
    if (model === undefined) throw new RollpoolError("INVALID_PLAN", `matrix[${at}] has no model. Give it one.`);
    return { ...entry, model };
  });
  const names = entries.map((entry) => {
    const ofSameModel = entries.filter(({ model }) => model === entry.model);
    return entry.name ?? describe(entry, ofSameModel);
  });
  return entries.map((entry, at) => {
    const name = names[at] ?? entry.model;
    const turn = names.slice(0, at + 1).filter((other) => other === name).length;
    return { ...entry, name: entry.name === undefined && turn > 1 ? `${name} #${turn}` : name };
  });
}

/** Names an entry by its model, and by what sets it apart from the other entries of that model. */
function describe(entry: WrittenEntry & { model: string }, ofSameModel: readonly WrittenEntry[]): string {
  const differing = Object.entries(traitsOf(entry)).filter(([key, value]) =>
    ofSameModel.some((other) => canonicalJson(traitsOf(other)[key] ?? null) !== canonicalJson(value)),
  );
  const traits = differing.map(([key, value]) => `${key}=${typeof value === "string" ? value : canonicalJson(value)}`);
  // `--matrix` splits its value at commas.
  return [entry.model, ...traits.sort().map((trait) => trait.replaceAll(",", " "))].join(" ");
}

/** A URL is not among them, since it may change while a run is resumed, and the name must not. */
function traitsOf({ provider, model_revision, sampling = {} }: WrittenEntry): Record<string, Json> {
  return {
    ...redactObject(sampling),
    ...(provider !== undefined && { provider }),
    ...(model_revision !== undefined && { revision: model_revision }),
  };
}

/** Refuses a matrix in which an entry has no model, or two have one name. */
export function checkMatrix(plan: PlanSettings): void {
  const names = entriesOf(plan).map(({ name }) => name);
  const repeated = names.find((name, at) => names.indexOf(name) !== at);
  if (repeated === undefined) return;
  throw new RollpoolError("INVALID_PLAN", `Two entries of the matrix are named "${repeated}". Give each its own name.`);
}

/** A revision and a price are those of the plan's own model, and the scripted policy is on no server. */
export function withModel(plan: PlanSettings, model: string | undefined): PlanSettings {
  if (model === undefined || model === plan.model) return plan;
  return {
    ...plan,
    model,
    ...(plan.model !== undefined && { model_revision: undefined, price: undefined }),
    ...(model === "baseline" && { base_url: undefined }),
  };
}

/** A plan's URL and key are those of its own provider, and must not go to another. */
export function withProvider(plan: PlanSettings, provider: string | undefined): PlanSettings {
  if (provider === undefined || provider === (plan.provider ?? CHAT)) return plan;
  return { ...plan, provider, base_url: undefined, api_key_var: undefined };
}

/** The plan as it would be written for this entry alone, apart from the entry's sampling. */
export function settingsOfEntry(plan: PlanSettings, entry: MatrixEntry): PlanSettings {
  const { name: _name, sampling: _sampling, gates, ...own } = entry;
  const common = withProvider(withModel(plan, entry.model), entry.provider);
  return {
    ...common,
    ...(isElsewhere(common, entry) && { api_key_var: undefined }),
    ...own,
    gates: mergeGates(plan.gates, gates),
    matrix: undefined,
  };
}

/** Whether the entry says anything of its server. If so, no flag changes where it calls or what it sends there. */
export function namesServer({ provider, base_url, api_key_var }: WrittenEntry): boolean {
  return (provider ?? base_url ?? api_key_var) !== undefined;
}

/**
 * Whether the entry must be sent no key at all. A single run sends the provider's usual variable to any URL. In a matrix
 * that is likely to be another entry's key, so it goes only to the plan's own server and to a provider's own.
 */
export function sendsNoKey(plan: PlanSettings, entry: MatrixEntry): boolean {
  if (entry.api_key_var !== undefined || !isElsewhere(withProvider(plan, entry.provider), entry)) return false;
  const providers = [...BUILT_IN_PROVIDERS.values()].map(({ defaultUrl }) => defaultUrl);
  return !isAmong(entry.base_url, providers);
}

/** Whether the entry calls a server that the top of the plan does not name. */
function isElsewhere(plan: PlanSettings, { base_url }: WrittenEntry): boolean {
  return !isAmong(base_url, plan.base_url);
}

/** URLs are compared whole, since a gateway may pass each of its paths on to another company. */
function isAmong(urls: string | string[] = [], known: string | string[] = []): boolean {
  const plain = (url: string): string => url.replace(/\/+$/, "");
  const plainKnown = [known].flat().map(plain);
  return [urls].flat().every((url) => plainKnown.includes(plain(url)));
}
