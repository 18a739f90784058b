import { z } from "zod";
import { functionOf, wholeNumber } from "../core/validation.js";
import type { SandboxFactory, SandboxLimits, SandboxSettings } from "./contract.js";

export type Limits = Required<SandboxLimits>;

/** Settings that have been checked, with their defaults. */
export type Settings = SandboxSettings &
  Required<Pick<SandboxSettings, "entrypoint" | "network" | "mounts">> & { limits: Limits };

export const MIB = 2 ** 20;

// These schemas are built on use, to keep importing the package quick.
export const withoutNul = () => z.string().refine((text) => !text.includes("\0"), "must not hold a NUL character");
const absolutePath = () => withoutNul().refine((path) => path.startsWith("/"), "must be an absolute path");

export const commandDefaults = () => ({
  user: z
    .string()
    .regex(/^\w[\w.$-]*(:\w[\w.$-]*)?$/, "must be a name or a number, with an optional :group")
    .optional(),
  cwd: absolutePath().optional(),
  env: z
    .record(z.string(), withoutNul())
    .refine(
      (env) => Object.keys(env).every((name) => /^[A-Za-z_]\w*$/.test(name)),
      "must have names of letters, digits and underscores",
    )
    .optional(),
});

export const sandboxOptionsSchema = () =>
  z.strictObject({
    ...commandDefaults(),
    driver: z
      .union(
        [z.enum(["bubblewrap", "podman", "docker"]), functionOf<SandboxFactory>()],
        'must be "bubblewrap", "podman", "docker" or a function that starts a sandbox',
      )
      .optional(),
    image: z
      .string()
      .regex(/^\w\S*$/, "must be the name of an image")
      .optional(),
    entrypoint: z.boolean().default(false),
    limits: z
      .strictObject({
        memoryMb: wholeNumber(16).nullable().default(2048),
        processes: wholeNumber(32).nullable().default(512),
        diskMb: wholeNumber(1).nullable().default(2048),
        cpus: z.number().min(0.01).nullable().default(null),
      })
      .prefault({}),
    network: z.boolean().default(false),
    mounts: z.array(z.strictObject({ source: absolutePath(), target: absolutePath() })).default([]),
  });
