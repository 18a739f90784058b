import { z } from "zod";
import { functionOf, validate, wholeNumber } from "../../core/validation.js";
import type { AnyRow, Context, MaybePromise, RunContext } from "../../records/context.js";
import { Actions, schemaOption, type Transition } from "../actions.js";
import {
  define,
  type EnvDefinition,
  type EnvOptions,
  envOptionsSchema,
  type Turn,
  type TurnResult,
} from "../definition.js";
import { type Tool, type ToolAnswer, Toolbox } from "../tools.js";
import { type TurnOptions, turnOptions } from "./turns.js";

export interface ToolEnvOptions<S, R, M extends string, T, A> extends EnvOptions<S, R, M>, TurnOptions<S, R, M> {
  tools: { [K in keyof T]: Tool<T[K] & z.ZodType, NoInfer<S>, NoInfer<R>, NoInfer<M>> };
  /** Runs after each turn and its tool calls. Returns that step's reward, for the trajectory and `stepRewards`. */
  stepReward?: (context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<number>;
  /** A second way to play, for a host's OpenEnv clients: JSON actions with step rewards, as in a `GymEnv`. */
  actions?: {
    actionSchema: z.ZodType<A>;
    observationSchema?: z.ZodType;
    /** Returns the current observation, which answers a reset and a request for `state`. */
    observe: (context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => unknown;
    step: (action: NoInfer<A>, context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<Transition>;
  };
}

type StepReward = (context: RunContext) => unknown;
const rewardSchema = z.number("must be a finite number");

const optionsSchema = envOptionsSchema.extend({
  ...turnOptions,
  tools: z.record(z.string(), z.unknown(), "must be an object of named tools"),
  maxTurns: wholeNumber(0).default(100),
  stepReward: functionOf<StepReward>().optional(),
  actions: z
    .strictObject({
      actionSchema: schemaOption.unwrap(),
      observationSchema: schemaOption,
      observe: functionOf<(context: RunContext) => unknown>(),
      step: functionOf<(action: unknown, context: RunContext) => unknown>(),
    })
    .optional(),
});

/** The model calls tools until it answers without one. The tool calls of one message run in order. */
export class ToolEnv<
  S = never,
  R extends object = AnyRow,
  M extends string = never,
  T = Record<string, z.ZodType>,
  A = string,
> implements EnvDefinition
{
  readonly kind = "tool";

  constructor(options: ToolEnvOptions<S, R, M, T, A>) {
    const checked = validate(optionsSchema, options, "INVALID_ENV", "ToolEnv");
    const { tools, maxTurns, actions, stepReward, ...common } = checked;
    const toolbox = new Toolbox(tools);
    define(this, common, {
      maxTurns,
      tools: toolbox.definitions,
      actions: actions && new Actions(actions),
      step: (turn) => (stepReward ? rewardedStep(toolbox, turn, stepReward) : step(toolbox, turn)),
    });
  }
}

async function rewardedStep(toolbox: Toolbox, turn: Turn, stepReward: StepReward): Promise<TurnResult> {
  const result = await step(toolbox, turn);
  const returned = await stepReward(turn.context);
  return { ...result, reward: validate(rewardSchema, returned, "ENV_ERROR", "What stepReward returns") };
}

async function step(toolbox: Toolbox, turn: Turn): Promise<TurnResult> {
  const calls = turn.reply.tool_calls ?? [];
  if (calls.length === 0) return { stop: "no_tools_called" };
  let last: ToolAnswer | undefined;
  for (const call of calls) {
    // Servers refuse a transcript with an unanswered tool call, so even one that is not run gets an answer.
    last = turn.stopped() ? undefined : await toolbox.answer(call, turn);
    turn.say([{ role: "tool", tool_call_id: call.id, content: last?.content ?? "Not run: the episode has ended." }]);
  }
  return { stop: turn.stopped() ? "env_stopped" : null, observation: last?.value, refusal: last?.refusal };
}
