// The schema of task.toml, from version 1.0 to 1.4. It is strict, so that no key is passed over in silence.
import { parse } from "smol-toml";
import { z } from "zod";
import { messageOf, RollpoolError } from "../../../core/errors.js";
import { isObject } from "../../../core/json.js";
import { validate } from "../../../core/validation.js";

const seconds = z.number().nonnegative();
const variables = z.record(z.string().regex(/^[^=\0]+$/, "is no name for a variable"), z.string()).default({});
const user = z.union([z.string().min(1), z.int().nonnegative()]).transform(String);
const MEGABYTES_PER_UNIT: Record<string, number> = { G: 1024, M: 1, K: 1 / 1024 };
const legacySize = z
  .string()
  .trim()
  .toUpperCase()
  .regex(/^\d+(\.\d+)?[GMK]$/, 'must be a size such as "2G" or "512M"')
  .transform((size) => Math.floor(Number.parseFloat(size) * (MEGABYTES_PER_UNIT[size.slice(-1)] ?? 1)));

const networkMode = z.enum(["public", "no-network", "allowlist"]);
export type NetworkMode = z.output<typeof networkMode>;
const networkKeys = { network_mode: networkMode.optional(), allowed_hosts: z.array(z.string()).optional() };

const healthcheckSchema = z.strictObject({
  command: z.string(),
  interval_sec: seconds.default(5),
  timeout_sec: seconds.default(30),
  start_period_sec: seconds.default(0),
  start_interval_sec: seconds.default(5),
  retries: z.int().default(3),
});
export type Healthcheck = z.output<typeof healthcheckSchema>;

const environmentSchema = z.strictObject({
  ...networkKeys,
  allow_internet: z.boolean().optional(),
  build_timeout_sec: seconds.default(600),
  docker_image: z.string().optional(),
  os: z.string().toLowerCase().default("linux"),
  cpus: z.number().positive().optional(),
  memory_mb: z.int().positive().optional(),
  memory: legacySize.optional(),
  storage_mb: z.int().positive().optional(),
  storage: legacySize.optional(),
  gpus: z.int().nonnegative().default(0),
  gpu_types: z.array(z.string()).optional(),
  tpu: z.unknown().optional(),
  mcp_servers: z.array(z.unknown()).default([]),
  env: variables,
  skills_dir: z.string().optional(),
  healthcheck: healthcheckSchema.optional(),
  workdir: z.string().startsWith("/").optional(),
});
export type EnvironmentConfig = z.output<typeof environmentSchema>;

const collectSchema = z.strictObject({
  command: z.string(),
  service: z.string().default("main"),
  timeout_sec: seconds.default(60),
  user: user.optional(),
});
export type CollectHook = z.output<typeof collectSchema>;

const agentSchema = z.strictObject({ ...networkKeys, timeout_sec: seconds.optional(), user: user.optional() });

const verifierSchema = z
  .strictObject({
    ...networkKeys,
    timeout_sec: seconds.optional(),
    env: variables,
    user: user.optional(),
    environment_mode: z.enum(["shared", "separate"]).optional(),
    environment: environmentSchema.optional(),
    collect: z.array(collectSchema).default([]),
  })
  .refine(
    ({ environment_mode, environment }) => environment_mode !== "shared" || !environment,
    'cannot have an environment of its own when environment_mode is "shared"',
  );
export type VerifierConfig = z.output<typeof verifierSchema>;

const artifactSchema = z.preprocess(
  (given) => (typeof given === "string" ? { source: given } : given),
  z.strictObject({
    source: z.string().refine((path) => path !== "" && !path.split("/").includes(".."), 'must be a path without ".."'),
    destination: z.string().optional(),
    exclude: z.array(z.string().min(1)).default([]),
    service: z.string().default("main"),
  }),
);
export type Artifact = z.output<typeof artifactSchema>;

const stepSchema = z.strictObject({
  name: z.string().regex(/^(?!\.\.?$)[^/\\\p{Cc}]+$/u, "must be the name of a folder"),
  agent: agentSchema.prefault({}),
  verifier: verifierSchema.prefault({}),
  min_reward: z.union([z.number().transform((reward) => ({ reward })), z.record(z.string(), z.number())]).default({}),
  healthcheck: healthcheckSchema.optional(),
  artifacts: z.array(artifactSchema).default([]),
});
export type StepConfig = z.output<typeof stepSchema>;

const configSchema = z.strictObject({
  schema_version: z.string().optional(),
  version: z.string().optional(),
  // These three describe a task, and change nothing about how it runs.
  task: z.looseObject({}).optional(),
  metadata: z.looseObject({}).optional(),
  source: z.string().optional(),
  agent: agentSchema.prefault({}),
  verifier: verifierSchema.prefault({}),
  environment: environmentSchema.prefault({}),
  solution: z.strictObject({ env: variables }).prefault({}),
  multi_step_reward_strategy: z.enum(["mean", "final"]).default("mean"),
  steps: z
    .array(stepSchema)
    .refine((steps) => new Set(steps.map(({ name }) => name)).size === steps.length, "must have different names")
    .default([]),
  artifacts: z.array(artifactSchema).default([]),
});
export type TaskConfig = z.output<typeof configSchema>;

/** `ignoredKeys` are dotted paths without indices, such as "steps.verifier.restart". */
export function readConfig(text: string, ignoredKeys: readonly string[]): TaskConfig {
  let table: unknown;
  try {
    table = parse(text, { integersAsBigInt: "asNeeded" });
  } catch (thrown) {
    throw new RollpoolError("INVALID_TASK", `task.toml is not TOML: ${messageOf(thrown)}`);
  }
  for (const key of ignoredKeys) removeKey(table, key.split("."));
  const checked = configSchema.safeParse(table);
  if (checked.success) return checked.data;
  const unknown = checked.error.issues.flatMap((issue) => {
    if (issue.code !== "unrecognized_keys") return [];
    const parents = issue.path.filter((part) => typeof part === "string");
    return issue.keys.map((key) => [...parents, key].join("."));
  });
  if (unknown.length === 0) return validate(configSchema, table, "INVALID_TASK", "task.toml");
  const advice = `To run without them, add "ignoreKeys": ${JSON.stringify([...new Set(unknown)])} to the arguments.`;
  throw new RollpoolError("UNSUPPORTED_TASK", `task.toml has keys that are not known. ${advice}`);
}

function removeKey(table: unknown, path: readonly string[]): void {
  const [key = "", ...rest] = path;
  if (Array.isArray(table)) {
    for (const item of table) removeKey(item, path);
  } else if (isObject(table) && Object.hasOwn(table, key)) {
    if (rest.length > 0) removeKey(table[key], rest);
    else delete table[key];
  }
}
