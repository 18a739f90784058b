import { z } from "zod";
import { type EnvDefinition, HarborEnv } from "../../index.js";

const limit = z.number().nullish();

/** `HarborEnv` checks the ranges, and has the defaults. */
export const argsSchema = z.strictObject({
  tasks: z
    .string({ error: "must name a folder of tasks, a registry.json or a git URL" })
    .describe("A folder, a registry.json, or a git URL as URL@COMMIT/PATH."),
  dataset: z.string().optional().describe("One of a registry's datasets, as name or name@version."),
  sandbox: z.enum(["podman", "docker"]).optional(),
  images: z.record(z.string(), z.string()).optional().describe("Stand-ins for the images that tasks name."),
  agent: z.union([z.string(), z.looseObject({})]).optional(),
  prebuilt: z.boolean().optional(),
  network: z.boolean().optional().describe("Gives a network to the tasks that ask for one."),
  hostEnv: z.array(z.string()).optional().describe("The variables of this machine that a task may ask for."),
  resources: z.strictObject({ memoryMb: limit, processes: limit, diskMb: limit, cpus: limit }).optional(),
  timeoutMultiplier: z.number().optional(),
  rewardKey: z.string().optional(),
  ignoreKeys: z.array(z.string()).optional(),
  maxTurns: z.number().optional(),
  commandTimeoutMs: z.number().optional(),
  maxOutputBytes: z.number().optional(),
  compaction: z.union([z.strictObject({ aboveTokens: z.number() }), z.literal(false)]).optional(),
  lengthRetries: z.number().optional(),
  keepConversation: z.boolean().optional(),
});

/** Loading needs a container engine, so `rollpool list` is told this without it. */
export const hasBaseline = true;

export default function harbor(options: z.output<typeof argsSchema>): EnvDefinition {
  return new HarborEnv(options);
}
