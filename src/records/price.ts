import { z } from "zod";
import { usageSchema } from "./usage.js";

/** What a model costs, in dollars a million tokens. */
export interface Price {
  input: number;
  /** Input that the server read from its prompt cache. Default `input`. */
  cached_input?: number;
  /** Input that the server wrote to its prompt cache. Default `input`. */
  cache_write?: number;
  /** Output, reasoning included. */
  output: number;
}

/** No model costs a dollar a token, and the bound keeps every sum finite. */
const MAX_RATE = 1_000_000;
const rateError = `must be dollars a million tokens, from 0 to ${MAX_RATE}`;
const rate = z.number(rateError).min(0, rateError).max(MAX_RATE, rateError);

/** A price as a user gives it. */
export const priceSchema = z.strictObject(
  { input: rate, cached_input: rate.optional(), cache_write: rate.optional(), output: rate },
  'must be an object such as {"input": 2, "output": 8}',
);

const costLimitError = "must be a number of dollars above 0";
export const costLimitSchema = z.number(costLimitError).positive(costLimitError);

const ratesSchema = z.object({
  input: z.number(),
  cached_input: z.number(),
  cache_write: z.number(),
  output: z.number(),
});
export type Rates = z.infer<typeof ratesSchema>;

/** A price as a run records it, so that its cost can be worked out again without the table. */
export const tariffSchema = ratesSchema.extend({
  /** In rising order. All of a model call is charged at the last tier that its prompt is above. */
  tiers: z.array(ratesSchema.extend({ above_prompt_tokens: z.number() })),
  /** The provider and model in the table of list prices. Null for a price that was given. */
  listed_as: z.string().nullable(),
});
export type Tariff = z.infer<typeof tariffSchema>;

/** The price of each model that a run calls, by role. Null is a price that is unknown. */
export type Prices = Record<string, Tariff | null>;

/** A model call that a server answered, and that the reply cache therefore did not. */
export const paidCallSchema = z.object({
  role: z.string(),
  /**
   * Plain input, cached input, input written to the server's cache, and output. Null if the call cannot be priced: its
   * server reported no usage, or it named another model than its role's.
   */
  tokens: z.tuple([z.number(), z.number(), z.number(), z.number()]).nullable(),
  /** Present if no result holds the call's reply. Its tokens are then in no `token_usage`, and so are given here. */
  discarded: z.object({ usage: usageSchema.nullable() }).optional(),
});
export type PaidCall = z.infer<typeof paidCallSchema>;
