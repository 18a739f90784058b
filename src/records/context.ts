import type { JsonObject } from "../core/json.js";
import type { Row } from "./input.js";
import type { Message, MessageInput } from "./messages.js";
import type { TokenLogprob, Usage } from "./result.js";

export type MaybePromise<T> = T | PromiseLike<T>;

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof value === "object" && value !== null && "then" in value && typeof value.then === "function";
}

export interface ChatCompletion {
  choices: [
    {
      message: Omit<Message, "content"> & { content: string | null };
      finish_reason: string | null;
      logprobs?: JsonObject | null;
    },
  ];
  usage: Usage | null;
}

interface ChatBody {
  /** Default: the handle's `model`. */
  model?: string;
  messages: readonly MessageInput[];
  tools?: readonly object[];
}

/** One of an environment's other `models`. Its model calls are retried and counted, and end with their rollout. */
export interface ModelHandle {
  model: string;
  client: {
    chat: {
      completions: {
        // The first form admits a body that is typed by an interface. The second lets a literal have other keys.
        create(body: ChatBody | (ChatBody & Record<string, unknown>)): Promise<ChatCompletion>;
      };
    };
  };
}

/** The row type of a rubric, tool or hook that does not declare the columns it reads. */
export type AnyRow = Record<string, unknown>;

// These types work out `answer` and `info` from the row type `R`, by the rules that `checkRow` applies to a row.
type Column<R, K extends string> = K extends keyof R ? R[K] : undefined;
type Answer<R> = Exclude<Column<R, "answer">, undefined> | (undefined extends Column<R, "answer"> ? null : never);
type Flat<T> = { [K in keyof T]: T[K] };
type InfoColumn<R> = string extends keyof R ? unknown : "info" extends keyof R ? NonNullable<R["info"]> : unknown;
type Info<R> = Flat<InfoColumn<R> & Omit<R, keyof Row>>;

/** Each rollout has its own copy of everything here, so a hook may change it without changing the record. */
export interface SetupContext<R = AnyRow, M extends string = never> {
  prompt: Message[];
  answer: Answer<R>;
  /** The row's `info`, and its other columns. */
  info: Info<R>;
  /** All the rollouts of a group get the same seed. */
  seed: number;
  /** Aborts when the rollout fails, times out or is cancelled. */
  signal: AbortSignal;
  models: Record<M, ModelHandle>;
}

export interface Context<S = unknown, R = AnyRow, M extends string = never> extends SetupContext<R, M> {
  /** What `setup` returned. */
  state: S;
  completion: Message[];
  /** The last assistant text, or `""`. */
  text: string;
  /** The reward of each step so far. Steps that gave no reward are left out. */
  stepRewards: number[];
  /** The policy's tokens so far, summed over its model calls. Null if no server reported any. */
  usage: Usage | null;
  /** The logprob of each token of the policy's last reply. Null unless `returnTokens` or `samplingArgs` asked for them. */
  logprobs: number[] | null;
  /** Each of the policy's model calls so far. */
  policyCalls: PolicyCall[];
  /** In self-play, the actor that was asked last, or the one that `scoreActor` is scoring. Otherwise null. */
  actor: string | null;
}

export interface PolicyCall {
  usage: Usage | null;
  finishReason: string | null;
  logprobs: number[] | null;
  /** Each token with its text and its `top_logprobs`. Null unless `samplingArgs` has `logprobs: true`. */
  tokens: TokenLogprob[] | null;
}

/** What `context.stop()` returns. */
export interface Stop {
  readonly stopped: true;
}

export interface TurnContext<S = unknown, R = AnyRow, M extends string = never> extends Context<S, R, M> {
  /** Ends the rollout with no further model call. `last` is what the hook would otherwise have returned. */
  stop(last?: unknown): Stop;
}

/** A context as the runtime sees it, whatever its author's types are. */
export type RunContext = TurnContext<unknown, AnyRow, string>;
