import type { z } from "zod";
import { type Json, toJson, tryParseJson } from "../../core/json.js";
import { functionOf, validate, wholeNumber } from "../../core/validation.js";
import type { AnyRow, Context, MaybePromise, RunContext } from "../../records/context.js";
import { textOf } from "../../records/messages.js";
import { afterThinking } from "../../scoring/markup.js";
import { readRubric } from "../../scoring/rubric/rubric.js";
import { Actions, asText, schemaOption, type Transition } from "../actions.js";
import { define, type EnvDefinition, type EnvOptions, envOptionsSchema } from "../definition.js";
import { parseNow } from "../tools.js";
import { type TurnOptions, turnOptions } from "./turns.js";

type Seen<S, R, M extends string> = Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>;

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
  reset: (seed: number, context: Seen<S, R, M>) => MaybePromise<O>;
  /** A `ToolError` goes back to the model, and takes no step. */
  step: (action: NoInfer<A>, context: Seen<S, R, M>) => MaybePromise<Transition<NoInfer<O>>>;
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

const RETURN = "step_rewards";

/** A game with `reset` and `step`. Its reward is the sum of the step rewards, plus any rubric's. */
export class GymEnv<S = never, R extends object = AnyRow, M extends string = never, A = string, O = unknown>
  implements EnvDefinition
{
  readonly kind = "gym";

  constructor(options: GymEnvOptions<S, R, M, A, O>) {
    const checked = validate(optionsSchema, options, "INVALID_ENV", "GymEnv");
    const { episodes, actionSchema, observationSchema, parseAction, reset, step, render, ...common } = checked;
    const parse = parseAction ?? ((text: string) => (actionSchema ? findAction(text, actionSchema) : text));
    const latest = new WeakMap<RunContext, unknown>();
    const observe = (context: RunContext): unknown => latest.get(context);
    const actions = new Actions({
      actionSchema,
      observationSchema,
      observe,
      step,
      render,
      onObservation: (context, seen) => latest.set(context, seen),
    });
    const opening = async (context: RunContext): Promise<string> => {
      const first = await reset(context.seed, context);
      latest.set(context, first);
      return render ? render(first) : asText(toJson(first, "An observation"));
    };
    const rows = (): object[] => Array.from({ length: episodes }, (_, at) => ({ prompt: "Begin.", episode: at + 1 }));
    const named = readRubric(common.rubric ?? {}).some(({ name }) => name === RETURN);
    const sum = ({ stepRewards }: RunContext): number => stepRewards.reduce((total, reward) => total + reward, 0);
    define(
      this,
      {
        ...common,
        opening,
        dataset: common.dataset ?? (common.evalDataset ? undefined : rows),
        rubric: named ? common.rubric : [{ [RETURN]: sum }, common.rubric ?? {}],
      },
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

/** Text that holds no JSON stands for itself, which suits a schema of words. */
function findAction(reply: string, schema: z.ZodType): Json {
  const text = afterThinking(reply).trim();
  const whole = tryParseJson(text.replace(/^```\w*|```$/g, ""));
  if (whole === undefined) return lastObject(text) ?? text;
  // A word such as 1 or true is JSON too.
  const isWord = typeof whole !== "object" && !parseNow(schema, whole)?.success && parseNow(schema, text)?.success;
  return isWord ? text : whole;
}

const MAX_ENDS = 5;
const MAX_STARTS = 50;

/** Prose after the object may have braces of its own. */
function lastObject(text: string): Json | undefined {
  for (const end of lastPlaces(text, "}", text.length, MAX_ENDS)) {
    for (const start of lastPlaces(text, "{", end, MAX_STARTS)) {
      const found = tryParseJson(text.slice(start, end + 1));
      if (found !== undefined) return found;
    }
  }
  return undefined;
}

function* lastPlaces(text: string, mark: string, before: number, most: number): Generator<number> {
  for (let at = before, count = 0; at > 0 && count < most; count++) {
    at = text.lastIndexOf(mark, at - 1);
    if (at >= 0) yield at;
  }
}
