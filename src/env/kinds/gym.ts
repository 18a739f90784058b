import type { z } from "zod";
import { type Json, toJson, tryParseJson } from "../../core/json.js";
import { functionOf, validate, wholeNumber } from "../../core/validation.js";
import type { AnyRow, Context, MaybePromise, RunContext } from "../../records/context.js";
import { textOf } from "../../records/messages.js";
import { readRubric } from "../../scoring/rubric/rubric.js";
import { afterThinking } from "../../scoring/thinking.js";
import { Actions, asText, schemaOption, type Transition } from "../actions.js";
import { define, type EnvDefinition, type EnvOptions, envOptionsSchema } from "../definition.js";
import { tryParseSync } from "../tool-schema.js";
import { type TurnOptions, turnOptions } from "./turns.js";

type GymContext<S, R, M extends string> = Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>;

export interface GymEnvOptions<S, R, M extends string, A, O>
  extends Omit<EnvOptions<S, R, M>, "opening">,
    TurnOptions<S, R, M> {
  /** Without a dataset, how many rows to make up. 1 to 1,000,000; default 100. */
  episodes?: number;
  /** Without it, an action is the reply's text. */
  actionSchema?: z.ZodType<A>;
  /** Only describes the observations, for a host's clients. */
  observationSchema?: z.ZodType;
  /** Finds the action in a reply. Default with an `actionSchema`: the reply as JSON, or else its last JSON object. */
  parseAction?: (text: string) => unknown;
  /** Returns the first observation. */
  reset: (seed: number, context: GymContext<S, R, M>) => MaybePromise<O>;
  /** Takes one action. If it throws a `ToolError`, the model is sent the message and the episode goes on. */
  step: (action: NoInfer<A>, context: GymContext<S, R, M>) => MaybePromise<Transition<NoInfer<O>>>;
  /** What the model is shown. Default: text as it is, anything else as JSON. */
  render?: (observation: NoInfer<O>) => string;
}

const optionsSchema = envOptionsSchema.omit({ opening: true }).extend({
  ...turnOptions,
  episodes: wholeNumber(1, 1_000_000).default(100),
  actionSchema: schemaOption,
  observationSchema: schemaOption,
  parseAction: functionOf<(text: string) => unknown>().optional(),
  reset: functionOf<(seed: number, context: RunContext) => unknown>(),
  step: functionOf<(action: unknown, context: RunContext) => unknown>(),
  render: functionOf<(observation: unknown) => string>().optional(),
});

const STEP_REWARDS = "step_rewards";

/** A game with `reset` and `step`. Its reward is the sum of the step rewards, plus any rubric's. */
export class GymEnv<S = never, R extends object = AnyRow, M extends string = never, A = string, O = unknown>
  implements EnvDefinition
{
  readonly kind = "gym";

  constructor(options: GymEnvOptions<S, R, M, A, O>) {
    const checked = validate(optionsSchema, options, "INVALID_ENV", "GymEnv");
    const { episodes, actionSchema, observationSchema, parseAction, reset, step, render, ...common } = checked;
    const parse = parseAction ?? ((text: string) => (actionSchema ? findAction(text, actionSchema) : text));
    const latestObservations = new WeakMap<RunContext, unknown>();
    const observe = (context: RunContext): unknown => latestObservations.get(context);
    const actions = new Actions({
      actionSchema,
      observationSchema,
      observe,
      step,
      render,
      onObservation: (context, observation) => latestObservations.set(context, observation),
    });
    const opening = async (context: RunContext): Promise<string> => {
      const first = await reset(context.seed, context);
      latestObservations.set(context, first);
      return render ? render(first) : asText(toJson(first, "An observation"));
    };
    const hasRows = common.dataset !== undefined || common.evalDataset !== undefined;
    const dataset = hasRows ? common.dataset : () => numberedRows(episodes);
    define(
      this,
      { ...common, opening, dataset, rubric: withStepRewards(common.rubric ?? {}) },
      {
        maxTurns: common.maxTurns,
        tools: null,
        replays: true,
        actions,
        step: (turn) => actions.take(() => parse(textOf(turn.reply)), turn),
      },
    );
  }
}

function numberedRows(count: number): object[] {
  return Array.from({ length: count }, (_, index) => ({ prompt: "Begin.", episode: index + 1 }));
}

/** Adds the sum of the step rewards to a rubric, unless the author has an entry of that name. */
function withStepRewards(rubric: unknown): unknown {
  if (readRubric(rubric).some(({ name }) => name === STEP_REWARDS)) return rubric;
  const sum = ({ stepRewards }: RunContext): number => stepRewards.reduce((total, reward) => total + reward, 0);
  return [{ [STEP_REWARDS]: sum }, rubric];
}

/** Finds the JSON in a reply. A reply with no JSON is itself the action, which suits a schema that lists words. */
function findAction(reply: string, schema: z.ZodType): Json {
  const text = afterThinking(reply).trim();
  const parsed = tryParseJson(text.replace(/^```\w*|```$/g, ""));
  if (parsed === undefined) return lastObject(text) ?? text;
  if (typeof parsed === "object") return parsed;
  // A word such as 1 or true is also JSON, so the schema decides which reading is meant.
  const fitsOnlyAsText = !tryParseSync(schema, parsed)?.success && tryParseSync(schema, text)?.success;
  return fitsOnlyAsText ? text : parsed;
}

/** These bound how many closing and opening braces are tried, so that a long reply cannot make the search slow. */
const MAX_ENDS = 5;
const MAX_STARTS = 50;

/** Finds the last JSON object in a text. Several closing braces are tried, since prose after it may have its own. */
function lastObject(text: string): Json | undefined {
  for (const end of positionsFromEnd(text, "}", text.length, MAX_ENDS)) {
    for (const start of positionsFromEnd(text, "{", end, MAX_STARTS)) {
      const found = tryParseJson(text.slice(start, end + 1));
      if (found !== undefined) return found;
    }
  }
  return undefined;
}

function* positionsFromEnd(text: string, mark: string, before: number, most: number): Generator<number> {
  let position = before;
  for (let count = 0; position > 0 && count < most; count++) {
    position = text.lastIndexOf(mark, position - 1);
    if (position >= 0) yield position;
  }
}
