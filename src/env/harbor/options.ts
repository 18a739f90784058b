import { z } from "zod";
import { durationMs, functionOf, wholeNumber } from "../../core/validation.js";
import type { SandboxFactory, SandboxLimits } from "../../sandbox/contract.js";

export interface HarborEnvOptions {
  /** A task's folder, a folder of tasks, a `registry.json`, or a git URL as `URL@COMMIT/PATH`. */
  tasks: string;
  /** One of a registry's datasets, as `name` or `name@version`. */
  dataset?: string;
  /** Default: the container engine that is installed. That engine also builds the images for a factory. */
  sandbox?: "podman" | "docker" | SandboxFactory;
  /** Stand-ins for the images that a `FROM` or a `docker_image` names. */
  images?: Record<string, string>;
  /** A program that plays each step inside the sandbox. Default: our own loop, with `bash` and `edit`. */
  agent?: string | object;
  /** Uses a task's `docker_image` even if it has a Dockerfile. Default false. */
  prebuilt?: boolean;
  /** Gives a network to the tasks that ask for one. Default false. */
  network?: boolean;
  /** The variables of this machine that a task may ask for, as `${NAME}`. */
  hostEnv?: readonly string[];
  /** Takes the place of each task's own limits. */
  resources?: SandboxLimits;
  /** Multiplies the time limits of builds, agents and verifiers. Default 1. */
  timeoutMultiplier?: number;
  /** The key of `reward.json` that is the reward. Default: `reward`, or else the mean of all. */
  rewardKey?: string;
  /** Unknown keys of `task.toml` to pass over, such as `"verifier.restart"`. */
  ignoreKeys?: readonly string[];
  /** The most turns in a rollout, over all its steps. Default 200. */
  maxTurns?: number;
  /** The time limit of one tool call. Default 180,000. */
  commandTimeoutMs?: number;
  /** How much of a command's output is kept, half from each end. Default 16 KiB. */
  maxOutputBytes?: number;
  /** Default: above 100,000 tokens, or sooner if the model's context is smaller. `false` turns it off. */
  compaction?: { aboveTokens: number } | false;
  /** Default 2. */
  lengthRetries?: number;
  /** Lets a step see the conversation of the steps before it. Default false. */
  keepConversation?: boolean;
}

const GIT_URL = /^(?:(?:https?|ssh|git|file):\/\/|\w[\w.-]*@\w[\w.-]*:)/;

export function isGitUrl(text: string): boolean {
  return GIT_URL.test(text);
}

const limit = z.number().positive().nullish();

/** The schema is built on use, to keep importing the package quick. */
export const optionsSchema = () =>
  z.strictObject({
    tasks: z.string().min(1),
    dataset: z.string().min(1).optional(),
    sandbox: z
      .union(
        [z.enum(["podman", "docker"]), functionOf<SandboxFactory>()],
        'must be "podman", "docker" or a factory, since a Harbor task runs in a container image',
      )
      .optional(),
    images: z.record(z.string(), z.string().regex(/^\w[\w./:@-]*$/, "must be the name of an image")).default({}),
    agent: z.union([z.string().min(1), z.looseObject({})], "must be a name, a command line or an object").optional(),
    prebuilt: z.boolean().default(false),
    network: z.boolean().default(false),
    hostEnv: z.array(z.string().regex(/^\w+$/, "must be the name of a variable, without its value")).default([]),
    resources: z.strictObject({ memoryMb: limit, processes: limit, diskMb: limit, cpus: limit }).default({}),
    timeoutMultiplier: z.number().positive().default(1),
    rewardKey: z.string().optional(),
    ignoreKeys: z.array(z.string()).default([]),
    maxTurns: wholeNumber(0).default(200),
    commandTimeoutMs: durationMs.default(180_000),
    maxOutputBytes: wholeNumber(64, 2 * 2 ** 20).default(16_384),
    compaction: z
      .union([z.strictObject({ aboveTokens: wholeNumber(1) }), z.literal(false)])
      .default({ aboveTokens: 100_000 }),
    lengthRetries: wholeNumber(0).default(2),
    keepConversation: z.boolean().default(false),
  });

export type HarborSettings = z.output<ReturnType<typeof optionsSchema>>;
