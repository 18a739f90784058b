// Looks a model up in the table of @pydantic/genai-prices. The table is part of that package, and is never fetched.
import type { ModelPrice, PriceCalculation } from "@pydantic/genai-prices";
import type { Rates, Tariff } from "../records/price.js";

export interface ServedModel {
  model: string;
  baseUrl: string | null;
  /** The request's `service_tier`, such as OpenAI's `flex`. */
  serviceTier?: string;
}

/**
 * Models whose weights are not published. Any server that offers one is a gateway to its maker, so the maker's price
 * holds. An open model on an unknown server may be running on the user's own machine, and has no list price.
 */
const CLOSED_MODEL =
  /^(?:(?:openai|anthropic|google|gemini|x-?ai)\/)?((?:gpt-\d|chatgpt-|o\d|claude-|gemini-|grok-[3-9]).*)$/i;

/** A model that is also charged in these units costs more than its tokens show. */
const UNCOUNTED_UNITS = ["requests_kcount", "output_reasoning_mtok"];

const HOUR_MS = 3_600_000;

/** Resolves to null if the table has no price for this model on this server. */
export async function listPrice({ model, baseUrl, serviceTier }: ServedModel, now: Date): Promise<Tariff | null> {
  const hostedUrl = baseUrl !== null && /^https:/i.test(baseUrl) ? baseUrl : undefined;
  const closedName = CLOSED_MODEL.exec(model)?.[1];
  // The table is a megabyte of code, which a run against a local model has no use for.
  if (hostedUrl === undefined && closedName === undefined) return null;
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");

  const seller = hostedUrl === undefined ? undefined : findProvider({ providerApiUrl: hostedUrl });
  // Google's API also takes a model's name with this prefix.
  const name = seller ? model.replace(/^models\//, "") : closedName;
  if (name === undefined) return null;
  const priceContext = serviceTier === undefined ? undefined : { service_tier: serviceTier };

  // A run may last into any hour, so a model that is cheaper at some hours is priced at its dearest.
  let dearest: PriceCalculation | undefined;
  for (const timestamp of hoursOfDay(now)) {
    const found = calcPrice({ input_tokens: 1, output_tokens: 1 }, name, {
      providerId: seller?.id,
      priceContext,
      timestamp,
    });
    if (found === null) return null;
    if (dearest === undefined || found.total_price > dearest.total_price) dearest = found;
  }
  return dearest ? toTariff(dearest) : null;
}

function hoursOfDay(now: Date): Date[] {
  const midnight = new Date(now).setUTCHours(0, 0, 0, 0);
  return Array.from({ length: 24 }, (_, hour) => new Date(midnight + hour * HOUR_MS));
}

function toTariff({ provider, model, model_price: price }: PriceCalculation): Tariff | null {
  if (price.input_mtok === undefined || price.output_mtok === undefined) return null;
  if (UNCOUNTED_UNITS.some((unit) => price[unit] !== undefined)) return null;
  const starts = Object.values(price).flatMap((rate) => (typeof rate === "object" ? rate.tiers : []));
  const thresholds = [...new Set(starts.map(({ start }) => start))].sort((a, b) => a - b);
  return {
    ...ratesAt(price, 0),
    tiers: thresholds.map((start) => ({ above_prompt_tokens: start, ...ratesAt(price, start + 1) })),
    listed_as: `${provider.id}/${model.id}`,
  };
}

function ratesAt(price: ModelPrice, promptTokens: number): Rates {
  const rateOf = (unit: string): number | undefined => {
    const rate = price[unit];
    if (typeof rate !== "object") return rate;
    const reached = rate.tiers.filter(({ start }) => promptTokens > start);
    return reached.sort((a, b) => b.start - a.start)[0]?.price ?? rate.base;
  };
  const input = rateOf("input_mtok") ?? 0;
  return {
    input,
    cached_input: rateOf("cache_read_mtok") ?? input,
    cache_write: rateOf("cache_write_mtok") ?? input,
    output: rateOf("output_mtok") ?? 0,
  };
}
