import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { isObject, type Json, type JsonObject } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { functionOf } from "../core/validation.js";
import type { DatasetBuilder } from "../dataset/source.js";
import type { EnvInfo, SourceInfo } from "../records/backend.js";
import type { ChatCompletion, Context, MaybePromise, RunContext, SetupContext } from "../records/context.js";
import type { EnvFile } from "../records/env-files.js";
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
import { forActors } from "../scoring/rubric/actor-scores.js";
import { type RewardEntry, type RubricInput, readRubric } from "../scoring/rubric/rubric.js";
import type { CheckedCompaction } from "./kinds/turns.js";

/** A scripted policy is given the same messages and tools as a model. */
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
  /** Default sampling arguments. A call's own override them. */
  samplingArgs?: object;
  /** Names of the other models that the caller must supply. */
  models?: readonly M[];
  /** Runs before each rollout, and returns the rollout's `state`. */
  setup?: (context: SetupContext<NoInfer<R>, NoInfer<M>>) => MaybePromise<S>;
  /** Adds to the prompt. Text joins the last user message. */
  opening?: (context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<MessagesInput>;
  rubric?: RubricInput<NoInfer<S>, NoInfer<R>, NoInfer<M>>;
  /** Runs once per rollout, after its group is scored, however it ended. If `setup` threw, `state` is `{}`. */
  cleanup?: (context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => unknown;
  /** Runs once per worker, when the worker closes. */
  close?: () => unknown;
  /** A scripted policy, used when `model` is `"baseline"` and there is no `client`. */
  baseline?: (request: BaselineRequest) => MaybePromise<BaselineReply>;
}

type Hook = (context: RunContext) => unknown;
const hook = functionOf<Hook>().optional();
const datasetBuilder = z
  .custom<DatasetBuilder<unknown>>(
    (value) => typeof value === "function" || Array.isArray(value),
    "must be a function that returns rows, such as () => readDataset(path)",
  )
  .optional();

export const envOptionsSchema = z.strictObject({
  dataset: datasetBuilder,
  evalDataset: datasetBuilder,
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

/** What a kind of environment is given so that it can answer one assistant message. */
export interface Turn {
  reply: Message;
  context: RunContext;
  limits: Limits;
  /** Adds the environment's messages to the conversation. Throws once the rollout has ended. */
  say(messages: readonly Message[]): void;
  /** Returns the argument of `context.stop` once a hook has called it, and undefined until then. */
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

/** `new OpenAI(clientOptions)` is an SDK instance whose calls go to the policy, and are recorded. */
export interface ClientOptions {
  baseURL: string;
  apiKey: string;
  maxRetries: number;
  timeout: number;
  fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
}

/** Where any program can reach the policy, so that its calls are recorded. */
export interface AgentEndpoint {
  /** A loopback URL that ends in `/v1`. */
  baseUrl: string;
  /** This rollout's own key, which works until `run` ends. */
  apiKey: string;
  /** The variables that point the OpenAI and Anthropic SDKs here. */
  env: Record<string, string>;
}

/** Sends a chat request to the policy, and records the model call. */
export type CompleteChat = (body: unknown) => Promise<ChatCompletion>;

/** The ways in which an agent reaches the policy for one actor. */
export interface ActorAccess {
  complete: CompleteChat;
  clientOptions: ClientOptions;
  endpoint(): Promise<AgentEndpoint>;
}

/**
 * A loop that makes its own model calls. If it resolves to text, that text is its final answer.
 * An older copy of rollpool may run the agent, and such a copy leaves out the later arguments.
 */
export type Agent = (
  context: RunContext,
  model: string,
  complete: CompleteChat,
  clientOptions?: ClientOptions,
  endpoint?: () => Promise<AgentEndpoint>,
  accessOf?: (actor: string) => ActorAccess,
) => Promise<unknown>;

/** The parts of a definition that differ from one kind of environment to another. */
export interface Behaviour {
  maxTurns: number;
  tools: ToolDefinition[] | null;
  /** Whether `setup` gives each rollout its tools. `tools` then has only those that all rollouts have. */
  toolsVary?: boolean;
  /** Answers one assistant message. A kind whose first reply ends the episode has no `step`. */
  step?: (turn: Turn) => Promise<TurnResult>;
  /** Picks what the policy is sent of the whole conversation, for a kind whose conversation can start afresh. */
  view?: (history: Message[], context: RunContext) => Message[];
  /** The players of a self-play environment. */
  actors?: readonly string[];
  /** Names the actor whose turn it is. Without it, they take turns in order. */
  nextActor?: Hook;
  /** Whether a given completion must be stepped through, reply by reply, before it can be scored. */
  replays?: boolean;
  /** Whether the rubric checks files that the steps leave behind. A run does not save those files. */
  scoresWorkspace?: boolean;
  /** Present if a trainer may send JSON actions in place of messages. */
  actions?: Pick<Controls, "action_schema" | "observation_schema"> & {
    observe(context: RunContext): unknown;
    act(action: Json, turn: Turn): Promise<TurnResult>;
  };
  agent?: Agent;
  /** Whether a saved rollout can be replayed, by running the agent again on the saved replies. */
  repeatsAgent?: boolean;
  /** Runs once a given completion is in the context, for an agent whose rubric needs more than the messages. */
  adoptCompletion?: (context: RunContext) => Promise<void>;
  /** The metrics that the rubric's `ScoreReport` is expected to have. A rollout that fails has null for each. */
  reportedMetrics?: readonly string[];
  /** The weights with which those metrics add up to the report's reward, if they are known to. */
  reportedWeights?: Readonly<Record<string, number>>;
  compaction?: CheckedCompaction;
  lengthRetries?: number;
  /** The environments of an `EnvGroup`, by `source`. */
  sources?: ReadonlyMap<string, EnvSpec>;
  /** How this environment is scheduled as a source of an `EnvGroup`. */
  schedule?: SourceInfo;
  /** The hash of the file that the environment was loaded from. */
  fileHash?: string;
  /** That file and those that it imports, by absolute path. */
  files?: readonly EnvFile[];
  plan?: EnvInfo["plan"];
  frozenPolicy?: EnvInfo["frozen_policy"];
}

export type EnvSpec = Behaviour &
  Omit<z.infer<typeof envOptionsSchema>, "fewShot" | "samplingArgs" | "rubric"> & {
    fewShot: Message[];
    samplingArgs: JsonObject;
    rubric: RewardEntry[];
  };

/**
 * A definition may be made by one installed copy of rollpool and run by another, so this key names the version of
 * `EnvSpec`. While the key stays the same, no field of `EnvSpec` or `Turn` may be renamed or change its meaning.
 */
const SPEC = Symbol.for("rollpool.definition.1");

/** What an environment module returns. It only describes an environment; `loadEnvironment` and `EnvClient` run it. */
export interface EnvDefinition {
  readonly kind: string;
}

/** Attaches a spec to a definition. The constructor of each kind of environment ends with this. */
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
    rubric: readRubric(options.rubric ?? {}).map((entry) => forActors(entry, behaviour.actors)),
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
