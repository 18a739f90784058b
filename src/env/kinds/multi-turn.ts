import { RollpoolError } from "../../core/errors.js";
import { functionOf, validate } from "../../core/validation.js";
import type { AnyRow, MaybePromise, RunContext, Stop, TurnContext } from "../../records/context.js";
import { type MessagesInput, toMessages } from "../../records/messages.js";
import {
  define,
  type EnvDefinition,
  type EnvOptions,
  envOptionsSchema,
  type Turn,
  type TurnResult,
} from "../definition.js";
import { type TurnOptions, turnOptions } from "./turns.js";

export interface MultiTurnOptions<S, R, M extends string> extends EnvOptions<S, R, M>, TurnOptions<S, R, M> {
  /** Answers each assistant message, including the last that `maxTurns` allows. Text becomes a user message. */
  respond: (context: TurnContext<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<MessagesInput | Stop>;
}

type Respond = (context: RunContext) => unknown;
const optionsSchema = envOptionsSchema.extend({ ...turnOptions, respond: functionOf<Respond>() });

/** A conversation between the model and `respond`. */
export class MultiTurnEnv<S = never, R extends object = AnyRow, M extends string = never> implements EnvDefinition {
  readonly kind = "multi-turn";

  constructor(options: MultiTurnOptions<S, R, M>) {
    const { respond, maxTurns, ...common } = validate(optionsSchema, options, "INVALID_ENV", "MultiTurnEnv");
    define(this, common, { maxTurns, tools: null, step: (turn) => step(respond, turn) });
  }
}

async function step(respond: Respond, turn: Turn): Promise<TurnResult> {
  const returned = await respond(turn.context);
  const stopped = turn.stopped();
  const response = stopped ? stopped.last : returned;
  if (response !== undefined && response !== null) {
    turn.say(toMessages(response, "user", "What respond returns", turn.limits.maxDepth));
  } else if (!stopped) {
    throw new RollpoolError("ENV_ERROR", "respond returned nothing. Return text, messages or context.stop().");
  }
  return { stop: stopped ? "env_stopped" : null };
}
