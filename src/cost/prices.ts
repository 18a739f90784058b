// Decides which price each of a run's models has.
import { canonicalJson } from "../core/json.js";
import type { ModelRoute } from "../records/call.js";
import type { Price, Prices, Tariff } from "../records/price.js";
import { tariffOf } from "./charge.js";
import { listPrice } from "./list-prices.js";

/** One model of a run. */
export interface PricedRole {
  role: string;
  /** One for each of its servers. */
  routes: readonly ModelRoute[];
  given: Price | undefined;
  serviceTier?: string;
}

/** A price that is given comes first, then the one that a resumed run was saved with, and then the list price. */
export async function choosePrices(roles: readonly PricedRole[], saved: Prices): Promise<Prices> {
  const entries: [string, Tariff | null][] = [];
  for (const model of roles) {
    const known = model.given ? givenTariff(model.given) : tariffOf(saved, model.role);
    entries.push([model.role, known ?? (await listedTariff(model))]);
  }
  return Object.fromEntries(entries);
}

function givenTariff({ input, cached_input = input, cache_write = input, output }: Price): Tariff {
  return { input, cached_input, cache_write, output, tiers: [], listed_as: null };
}

/** A rollout does not record which of a model's servers answered it, so they must all have one price. */
async function listedTariff({ routes, serviceTier }: PricedRole): Promise<Tariff | null> {
  const now = new Date();
  const lookUps = routes.map(({ model, base_url }) => listPrice({ model, baseUrl: base_url, serviceTier }, now));
  return commonTariff(await Promise.all(lookUps));
}

/** The prices of a merged run. A shard that knows no price takes that of the others, and shards that disagree give none. */
export function mergePrices(ofShards: readonly (Prices | null)[]): Prices | null {
  const recorded = ofShards.filter((prices) => prices !== null);
  if (recorded.length === 0) return null;
  const roles = new Set(recorded.flatMap((prices) => Object.keys(prices)));
  const knownFor = (role: string): Tariff[] => recorded.flatMap((prices) => tariffOf(prices, role) ?? []);
  return Object.fromEntries(Array.from(roles, (role) => [role, commonTariff(knownFor(role))]));
}

function commonTariff(tariffs: readonly (Tariff | null)[]): Tariff | null {
  const distinct = new Set(tariffs.map((tariff) => canonicalJson(tariff && { ...tariff, listed_as: null })));
  return distinct.size === 1 ? (tariffs[0] ?? null) : null;
}
