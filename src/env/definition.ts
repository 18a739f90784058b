import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { isObject, type Json, type JsonObject } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { functionOf } from "../core/validation.js";
import type { DatasetBuilder } from "../dataset/source.js";
import type { EnvInfo, SourceInfo } from "../records/backend.js";
import type { ChatCompletion, Context, MaybePromise, RunContext, SetupContext } from "../records/context.js";
import {
  type Message,
  type MessageInput,
  type MessagesInput,
  type ToolDefinition,
  toMessages,
} from "../records/messages.js";
import { readSamplingArgs } from "../records/sampling.js";
import type { Controls, Refusal } from "../records/session.js";
import { POLICY } from "../records/summary.js";
import { type RewardEntry, type RubricInput, readRubric } from "../scoring/rubric/rubric.js";
import type { CheckedCompaction } from "./kinds/turns.js";

/** What a scripted policy sees: what a model would. */
export interface BaselineRequest {
  messages: Message[];
  tools: ToolDefinition[];
}

/** Text, or an assistant message whose tool calls may leave out ids and give arguments as an object. */
export type BaselineReply =
  | string
  | {
      role?: string;
      content?: string | null;
      tool_calls?: readonly { id?: string; type?: string; function: { name: string; arguments?: string | object } }[];
    };

/** The options of every kind. Write `setup` before the hooks that read `state`, so that its type reaches them. */
export interface EnvOptions<S, R, M extends string> {
  dataset?: DatasetBuilder<R>;
  evalDataset?: DatasetBuilder<R>;
  /** This and `fewShot` go before each prompt that has no system message of its own. */
  systemPrompt?: string;
  fewShot?: readonly MessageInput[];
  /** Defaults, under each call's own. */
  samplingArgs?: object;
  /** Names of the other models that the caller must supply. */
  models?: readonly M[];
  /** Before each rollout. Returns its `state`. */
  setup?: (context: SetupContext<NoInfer<R>, NoInfer<M>>) => MaybePromise<S>;
  /** Adds to the prompt. Text joins the last user message. */
  opening?: (context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<MessagesInput>;
  rubric?: RubricInput<NoInfer<S>, NoInfer<R>, NoInfer<M>>;
  /** Once per rollout, after its group is scored, however it ended. If `setup` threw, `state` is `{}`. */
  cleanup?: (context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => unknown;
  /** Once per worker. */
  close?: () => unknown;
  /** A scripted policy, used when `model` is `"baseline"` and there is no `client`. */
  baseline?: (request: BaselineRequest) => MaybePromise<BaselineReply>;
}

type Hook = (context: RunContext) => unknown;
const hook = functionOf<Hook>().optional();
const builder = z
  .custom<DatasetBuilder<unknown>>(
    (value) => typeof value === "function" || Array.isArray(value),
    "must be a function that returns rows, such as () => readDataset(path)",
  )
  .optional();

export const envOptionsSchema = z.strictObject({
  dataset: builder,
  evalDataset: builder,
  systemPrompt: z.string().optional(),
  fewShot: z.array(z.unknown()).default([]),
  samplingArgs: z.unknown().optional(),
  models: z
    .array(
      z
        .string()
        .refine((name) => name !== POLICY && !name.startsWith("@"), `must not be "${POLICY}", or start with "@"`),
    )
    .default([]),
  setup: hook,
  opening: hook,
  rubric: z.unknown().optional(),
  cleanup: hook,
  close: functionOf<() => unknown>().optional(),
  baseline: functionOf<(request: BaselineRequest) => unknown>().optional(),
});

/** What a kind gets to answer one assistant message. */
export interface Turn {
  reply: Message;
  context: RunContext;
  limits: Limits;
  /** Adds the environment's messages to the conversation. Throws once the rollout has ended. */
  say(messages: readonly Message[]): void;
  /** Set once a hook has called `context.stop`. */
  stopped(): { last: unknown } | undefined;
}

export interface TurnResult {
  /** The `stop_condition`, if the episode is over. */
  stop: string | null;
  reward?: number | null;
  observation?: Json;
  /** Why the action was not taken. */
  refusal?: Refusal | null;
}

/** A loop that makes its own model calls, through `complete`. Text that it resolves to is its final answer. */
export type Agent = (
  context: RunContext,
  model: string,
  complete: (body: unknown) => Promise<ChatCompletion>,
) => Promise<unknown>;

/** What sets one kind apart from another. */
export interface Behaviour {
  maxTurns: number;
  tools: ToolDefinition[] | null;
  /** Absent where the first reply ends the episode. */
  step?: (turn: Turn) => Promise<TurnResult>;
  /** Whether a completion that is only scored is first stepped through. */
  replays?: boolean;
  /** Whether its score lies in files that its steps leave, which no run saves. */
  scoresWorkspace?: boolean;
  /** Where an outside trainer may send JSON actions in place of messages. */
  actions?: Pick<Controls, "action_schema" | "observation_schema"> & {
    observe(context: RunContext): unknown;
    act(action: Json, turn: Turn): Promise<TurnResult>;
  };
  agent?: Agent;
  compaction?: CheckedCompaction;
  lengthRetries?: number;
  /** A group's environments, by `source`. */
  sources?: ReadonlyMap<string, EnvSpec>;
  /** How a source is scheduled within its group. */
  schedule?: SourceInfo;
  /** Of the file that it was loaded from. */
  fileHash?: string;
  plan?: EnvInfo["plan"];
}

export type EnvSpec = Behaviour &
  Omit<z.infer<typeof envOptionsSchema>, "fewShot" | "samplingArgs" | "rubric"> & {
    fewShot: Message[];
    samplingArgs: JsonObject;
    rubric: RewardEntry[];
  };

/** Definitions may come from another installed copy, so the key names the version of `EnvSpec`. */
const SPEC = Symbol.for("rollpool.definition.1");

/** What an environment module returns. A definition describes; `loadEnvironment` and `EnvClient` run it. */
export interface EnvDefinition {
  readonly kind: string;
}

export function define(
  definition: EnvDefinition,
  options: z.infer<typeof envOptionsSchema>,
  behaviour: Behaviour,
): void {
  const spec: EnvSpec = {
    ...options,
    ...behaviour,
    fewShot: toMessages(options.fewShot, "user", "fewShot"),
    samplingArgs: readSamplingArgs(options.samplingArgs),
    rubric: readRubric(options.rubric ?? {}),
  };
  Object.defineProperty(definition, SPEC, { value: spec });
}

export function withSpec(kind: string, spec: EnvSpec): EnvDefinition {
  return Object.defineProperty({ kind }, SPEC, { value: spec });
}

export function isDefinition(value: unknown): value is EnvDefinition & { [SPEC]: EnvSpec } {
  return isObject(value) && SPEC in value;
}

export function specOf(definition: unknown, subject: string): EnvSpec {
  if (isDefinition(definition)) return definition[SPEC];
  throw new RollpoolError(
    "INVALID_ENV",
    `${subject} is not an environment definition, such as new SingleTurnEnv({...}).`,
  );
}
