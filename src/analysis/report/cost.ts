import { dollars } from "../../cost/dollars.js";
import type { Metadata } from "../../records/metadata.js";

export function costText(usd: number | null): string {
  return usd === null ? "unknown" : dollars(usd);
}

export interface RoleCost {
  role: string;
  cost: string;
  /** Where the price came from, or why the cost is unknown. */
  note: string;
}

/** Returns nothing for a run that has no cost to speak of: one that calls no model, or that knows no price. */
export function roleCosts({ prices, cost_usd_by_role }: Metadata): RoleCost[] {
  const tariffs = Object.entries(prices ?? {});
  if (tariffs.every(([, tariff]) => tariff === null)) return [];
  return tariffs.map(([role, tariff]) => {
    const usd = cost_usd_by_role[role] ?? null;
    const cost = costText(usd);
    if (tariff === null) return { role, cost, note: "no price is known" };
    if (usd === null) return { role, cost, note: "not every call reported its usage" };
    const note = tariff.listed_as === null ? "at the given price" : `at the list price of ${tariff.listed_as}`;
    return { role, cost, note };
  });
}
