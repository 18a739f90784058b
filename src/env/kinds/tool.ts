import { z } from "zod";
import { isObject } from "../../core/json.js";
import { functionOf, validate, wholeNumber } from "../../core/validation.js";
import {
  type AnyRow,
  type Context,
  isThenable,
  type MaybePromise,
  type RunContext,
  type Stop,
  type TurnContext,
} from "../../records/context.js";
import { type MessagesInput, toMessages } from "../../records/messages.js";
import { Actions, schemaOption, type Transition } from "../actions.js";
import {
  define,
  type EnvDefinition,
  type EnvOptions,
  envOptionsSchema,
  type Turn,
  type TurnResult,
} from "../definition.js";
import type { McpServer } from "../mcp/options.js";
import { type PerRollout, RolloutTools } from "../rollout-tools.js";
import type { TypedAsZod } from "../tool-schema.js";
import type { Tool, ToolAnswer, Toolbox } from "../tools.js";
import { type Respond, respondTo } from "./respond.js";
import { type TurnOptions, turnOptions } from "./turns.js";

type Tools<T, S, R, M extends string> = {
  [K in keyof T]: Tool<T[K] & z.ZodType & TypedAsZod<T[K]>, S, R, M, T[K] & object>;
};

/** TypeScript infers no schemas from what a function returns, so there only `tool()` types a tool's arguments. */
interface RowTool<S, R, M extends string> extends Pick<Tool, "description" | "jsonSchema"> {
  inputSchema?: object;
  execute(args: Record<string, unknown>, context: TurnContext<S, R, M>): unknown;
}
type RowTools<S, R, M extends string> = Record<string, RowTool<S, R, M> | undefined>;

/** Makes a value for each rollout, once `setup` has run. */
type ForRollout<V, S, R, M extends string> = (context: Context<S, R, M>) => MaybePromise<V>;

export interface ToolEnvOptions<S, R, M extends string, T, A> extends EnvOptions<S, R, M>, TurnOptions<S, R, M> {
  /** Required, unless there are `mcpServers`. */
  tools?:
    | Tools<T, NoInfer<S>, NoInfer<R>, NoInfer<M>>
    | ForRollout<RowTools<NoInfer<S>, NoInfer<R>, NoInfer<M>>, NoInfer<S>, NoInfer<R>, NoInfer<M>>;
  /** Servers whose tools are offered too, by name. */
  mcpServers?: Record<string, McpServer> | ForRollout<Record<string, McpServer>, NoInfer<S>, NoInfer<R>, NoInfer<M>>;
  /** Answers a reply that calls no tool, as a user would. Without it, such a reply ends the rollout. */
  respond?: (context: TurnContext<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<MessagesInput | Stop>;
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

function perRollout(things: string): z.ZodType<PerRollout> {
  const message = `must be an object of named ${things}, or a function that returns one`;
  return z.custom<PerRollout>(
    (value) => typeof value === "function" || (isObject(value) && !isThenable(value) && !(value instanceof Map)),
    message,
  );
}

const optionsSchema = envOptionsSchema.extend({
  ...turnOptions,
  tools: perRollout("tools"),
  mcpServers: perRollout("servers").optional(),
  respond: functionOf<Respond>().optional(),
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

/** The model calls tools until it answers without one, or until `respond` stops. The tool calls of one message run in order. */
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
    const given = options?.mcpServers ? { ...options, tools: options.tools ?? {} } : options;
    const checked = validate(optionsSchema, given, "INVALID_ENV", "ToolEnv");
    const { tools, mcpServers, respond, maxTurns, actions, stepReward, ...common } = checked;
    const rolloutTools = new RolloutTools(tools, mcpServers);
    const toolsVary = typeof tools === "function" || mcpServers !== undefined;
    const step = (turn: Turn): Promise<TurnResult> =>
      respond && !turn.reply.tool_calls?.length
        ? respondTo(respond, turn)
        : runCalls(rolloutTools.toolboxOf(turn.context), turn);
    define(this, toolsVary ? withRolloutTools(common, rolloutTools) : common, {
      maxTurns,
      tools: rolloutTools.common.definitions,
      toolsVary,
      actions: actions && new Actions(actions),
      step: stepReward ? async (turn) => withReward(await step(turn), turn, stepReward) : step,
    });
  }
}

type CommonOptions = z.infer<typeof envOptionsSchema>;

/** A rollout's tools are there from the end of the author's `setup` to the end of the author's `cleanup`. */
function withRolloutTools(options: CommonOptions, tools: RolloutTools): CommonOptions {
  const { setup, cleanup, close } = options;
  return {
    ...options,
    async setup(context) {
      context.state = (await setup?.(context)) ?? context.state;
      await tools.begin(context);
    },
    // A `cleanup` makes a rollout hold its slot for longer, so there is one only where it is needed.
    cleanup: tools.hasServers
      ? (context) =>
          runThen(
            () => cleanup?.(context),
            () => tools.end(context),
          )
      : cleanup,
    close: () =>
      runThen(
        () => close?.(),
        () => tools.close(),
      ),
  };
}

async function runThen(hook: () => unknown, always: () => Promise<void>): Promise<void> {
  try {
    await hook();
  } finally {
    await always();
  }
}

async function withReward(result: TurnResult, turn: Turn, stepReward: StepReward): Promise<TurnResult> {
  const returned = await stepReward(turn.context);
  return { ...result, reward: validate(rewardSchema, returned, "ENV_ERROR", "What stepReward returns") };
}

async function runCalls(toolbox: Toolbox, turn: Turn): Promise<TurnResult> {
  const calls = turn.reply.tool_calls ?? [];
  if (calls.length === 0) return { stop: "no_tools_called" };
  let last: ToolAnswer | undefined;
  const imageParts: unknown[] = [];
  for (const call of calls) {
    // Servers refuse a transcript with an unanswered tool call, so even one that is not run gets an answer.
    last = turn.stopped() ? undefined : await toolbox.answer(call, turn);
    turn.say([{ role: "tool", tool_call_id: call.id, content: last?.content ?? "Not run: the episode has ended." }]);
    if (last?.images)
      imageParts.push({ type: "text", text: `From the result of tool call ${call.id}:` }, ...last.images);
  }
  // Nothing may come between the answers to one message's tool calls.
  if (imageParts.length > 0) turn.say(toMessages({ role: "user", content: imageParts }, "user", "A tool's images"));
  return { stop: turn.stopped() ? "env_stopped" : null, observation: last?.value, refusal: last?.refusal };
}
