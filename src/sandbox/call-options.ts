import { z } from "zod";
import { durationMs, wholeNumber } from "../core/validation.js";
import { commandDefaults, MIB, withoutNul } from "./settings.js";

/** Input waits in the memory of the sandbox's first process. */
const MAX_INPUT_BYTES = 32 * MIB;
/** Its base64 form must fit in a string. */
const MAX_FILE_BYTES = 256 * MIB;

export const textSchema = withoutNul();
export const dataSchema = z.union([z.string(), z.instanceof(Uint8Array)], "must be text or bytes");
const { user } = commandDefaults();
const signal = z.instanceof(AbortSignal).optional();

export const commandOptionsSchema = z.strictObject({
  ...commandDefaults(),
  input: dataSchema.refine((data) => Buffer.byteLength(data) <= MAX_INPUT_BYTES, "must be at most 32 MiB").optional(),
  timeoutMs: durationMs.default(60_000),
  maxOutputBytes: wholeNumber(2, 1.5 * MAX_FILE_BYTES).default(MIB),
  maxErrorBytes: wholeNumber(2, 1.5 * MAX_FILE_BYTES).optional(),
  signal,
});

export const readOptionsSchema = z.strictObject({
  user,
  signal,
  maxBytes: wholeNumber(0, MAX_FILE_BYTES).default(64 * MIB),
});

export const writeOptionsSchema = z.strictObject({
  user,
  signal,
  mode: wholeNumber(0, 0o7777).optional(),
});
