import { z } from "zod";
import { durationMs, wholeNumber } from "../core/validation.js";
import type { SandboxLimits } from "./contract.js";

export type Limits = Required<SandboxLimits>;

export const MIB = 2 ** 20;
/** Input waits in the memory of the sandbox's first process. */
const MAX_INPUT_BYTES = 32 * MIB;
/** Its base64 form must fit in a string. */
const MAX_FILE_BYTES = 256 * MIB;

export const textSchema = z.string().refine((text) => !text.includes("\0"), "must not hold a NUL character");
const absolutePath = textSchema.refine((path) => path.startsWith("/"), "must be an absolute path");
const user = z.string().regex(/^\w[\w.$-]*(:\w[\w.$-]*)?$/, "must be a name or a number, with an optional :group");
const signal = z.instanceof(AbortSignal).optional();
const variables = z
  .record(z.string(), textSchema)
  .refine(
    (env) => Object.keys(env).every((name) => /^[A-Za-z_]\w*$/.test(name)),
    "must have names of letters, digits and underscores",
  );
const commandDefaults = { user: user.optional(), cwd: absolutePath.optional(), env: variables.optional() };

export const dataSchema = z.union([z.string(), z.instanceof(Uint8Array)], "must be text or bytes");

export const limitsSchema = z
  .strictObject({
    memoryMb: wholeNumber(16).nullable().default(2048),
    processes: wholeNumber(32).nullable().default(512),
    diskMb: wholeNumber(1).nullable().default(2048),
    cpus: z.number().min(0.01).nullable().default(null),
  })
  .prefault({});

export const settingsSchema = z.strictObject({
  ...commandDefaults,
  image: z
    .string()
    .regex(/^\w\S*$/, "must be the name of an image")
    .optional(),
  entrypoint: z.boolean().default(false),
  limits: limitsSchema,
  network: z.boolean().default(false),
  mounts: z.array(z.strictObject({ source: absolutePath, target: absolutePath })).default([]),
  signal,
});

/** Settings that have been checked, with their defaults. */
export type Settings = z.output<typeof settingsSchema>;

export const commandOptionsSchema = z.strictObject({
  ...commandDefaults,
  input: dataSchema.refine((data) => Buffer.byteLength(data) <= MAX_INPUT_BYTES, "must be at most 32 MiB").optional(),
  timeoutMs: durationMs.default(60_000),
  maxOutputBytes: wholeNumber(2, 1.5 * MAX_FILE_BYTES).default(MIB),
  maxErrorBytes: wholeNumber(2, 1.5 * MAX_FILE_BYTES).optional(),
  signal,
});

export const readOptionsSchema = z.strictObject({
  user: user.optional(),
  signal,
  maxBytes: wholeNumber(0, MAX_FILE_BYTES).default(64 * MIB),
});

export const writeOptionsSchema = z.strictObject({
  user: user.optional(),
  signal,
  mode: wholeNumber(0, 0o7777).optional(),
});
