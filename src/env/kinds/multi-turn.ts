import { functionOf, validate } from "../../core/validation.js";
import type { AnyRow, MaybePromise, Stop, TurnContext } from "../../records/context.js";
import type { MessagesInput } from "../../records/messages.js";
import { define, type EnvDefinition, type EnvOptions, envOptionsSchema } from "../definition.js";
import { type Respond, respondTo } from "./respond.js";
import { type TurnOptions, turnOptions } from "./turns.js";

export interface MultiTurnOptions<S, R, M extends string> extends EnvOptions<S, R, M>, TurnOptions<S, R, M> {
  /** Answers each assistant message, including the last that `maxTurns` allows. Text becomes a user message. */
  respond: (context: TurnContext<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<MessagesInput | Stop>;
}

const optionsSchema = envOptionsSchema.extend({ ...turnOptions, respond: functionOf<Respond>() });

/** A conversation between the model and `respond`. */
export class MultiTurnEnv<S = never, R extends object = AnyRow, M extends string = never> implements EnvDefinition {
  readonly kind = "multi-turn";

  constructor(options: MultiTurnOptions<S, R, M>) {
    const { respond, maxTurns, ...common } = validate(optionsSchema, options, "INVALID_ENV", "MultiTurnEnv");
    define(this, common, { maxTurns, tools: null, step: (turn) => respondTo(respond, turn) });
  }
}
