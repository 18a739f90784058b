import { z } from "zod";
import { type EnvDefinition, loadDefinition } from "../../index.js";

const datasetError = 'must name a dataset of reasoning-gym, as in {"dataset": "countdown"}';
const sizeError = "must be a whole number from 1 to 1,000,000";
const seedError = "must be a whole number from 0 to 2,147,483,647";
const timeoutError = "must be a whole number from 1,000 to 600,000";

const nameSchema = z
  .string(datasetError)
  .min(1, datasetError)
  .refine((name) => name !== "composite", 'cannot be "composite": list the datasets in the argument "composite"');
const configSchema = z.record(z.string(), z.json(), "must be an object of the dataset's settings");
const memberSchema = z.strictObject({
  name: nameSchema,
  weight: z.number().positive("must be above 0").default(1),
  config: configSchema.default({}),
});

export const argsSchema = z
  .strictObject({
    dataset: nameSchema.optional().describe("The name of a dataset. Give this or composite."),
    config: configSchema
      .refine((config) => !("size" in config || "seed" in config), 'must leave "size" and "seed" to those arguments')
      .optional()
      .describe("The dataset's own settings."),
    composite: z
      .array(memberSchema)
      .min(1, "must list at least one dataset")
      .optional()
      .describe("Datasets to mix, each as { name, weight, config }."),
    size: z.int(sizeError).min(1, sizeError).max(1_000_000, sizeError).default(100).describe("The number of rows."),
    seed: z
      .int(seedError)
      .min(0, seedError)
      .max(2 ** 31 - 1, seedError)
      .default(0)
      .describe("The seed from which the rows are made."),
    systemPrompt: z.string().optional().describe("Replaces the package's own, which asks for <answer> tags."),
    scoreTimeoutMs: z
      .int(timeoutError)
      .min(1000, timeoutError)
      .max(600_000, timeoutError)
      .default(10_000)
      .describe("The CPU time that scoring one answer may take."),
    unconfined: z.boolean().default(false).describe("Scores with no sandbox, though an answer may run as code."),
  })
  .refine(
    ({ dataset, composite }) => (dataset === undefined) !== (composite === undefined),
    'give either "dataset" or "composite", as in {"dataset": "countdown"}',
  )
  .refine(({ config, composite }) => !(config && composite), 'each member of "composite" takes its own "config"');

/** Lets `rollpool list` say so without starting Python. */
export const hasBaseline = true;

export default function reasoningGym(settings: z.output<typeof argsSchema>): Promise<EnvDefinition> {
  return loadDefinition(new URL("./reasoning_gym_env.py", import.meta.url), { settings });
}
