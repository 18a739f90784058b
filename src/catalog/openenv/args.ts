import { z } from "zod";

const urlError = 'must be the address of an OpenEnv server, as in {"url": "http://127.0.0.1:8000"}';
const countError = "must be a whole number from 1 to 1,000,000";
const count = z.int(countError).min(1, countError).max(1_000_000, countError);

export const argsSchema = z
  .strictObject({
    url: z.url({ protocol: /^(http|ws)s?$/, error: urlError }),
    tokenVar: z.string().min(1, "must name a variable").optional(),
    episodes: count.optional(),
    dataset: z.string().min(1, "must name a file").optional(),
    columnNames: z.array(z.string()).optional(),
    reset: z.record(z.string(), z.json(), "must be an object of reset arguments").default({}),
    seed: z.int().min(0, "must be 0 or more").nullish(),
    action: z.enum(["auto", "tools", "text", "json"]).default("auto"),
    reward: z.enum(["sum", "last"]).default("sum"),
    maxTurns: count.default(100),
    systemPrompt: z.string().optional(),
  })
  .refine(({ episodes, dataset }) => !(episodes && dataset), 'give "episodes" or "dataset", and not both');

export type Args = z.output<typeof argsSchema>;
