import { functionOf, validate } from "../../core/validation.js";
import type { AnyRow, Context, MaybePromise, RunContext, Stop, TurnContext } from "../../records/context.js";
import type { MessagesInput } from "../../records/messages.js";
import { define, type EnvDefinition, type EnvOptions, envOptionsSchema } from "../definition.js";
import { type ActorOptions, actorsSchema } from "./actors.js";
import { type Respond, respondTo } from "./respond.js";
import { type TurnOptions, turnOptions } from "./turns.js";

export interface MultiTurnOptions<S, R, M extends string>
  extends EnvOptions<S, R, M>,
    TurnOptions<S, R, M>,
    ActorOptions {
  /** Answers each assistant message, including the last that `maxTurns` allows. Text becomes a user message. */
  respond: (context: TurnContext<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<MessagesInput | Stop>;
  /** Names the actor whose turn it is, before each turn. By default, the `actors` take turns in order. */
  nextActor?: (context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<string>;
}

const optionsSchema = envOptionsSchema
  .extend({
    ...turnOptions,
    respond: functionOf<Respond>(),
    actors: actorsSchema,
    nextActor: functionOf<(context: RunContext) => unknown>().optional(),
  })
  .refine(({ actors, nextActor }) => actors || !nextActor, "nextActor needs actors");

/** A conversation between the model and `respond`. */
export class MultiTurnEnv<S = never, R extends object = AnyRow, M extends string = never> implements EnvDefinition {
  readonly kind = "multi-turn";

  constructor(options: MultiTurnOptions<S, R, M>) {
    const { respond, maxTurns, actors, nextActor, ...common } = validate(
      optionsSchema,
      options,
      "INVALID_ENV",
      "MultiTurnEnv",
    );
    define(this, common, { maxTurns, tools: null, actors, nextActor, step: (turn) => respondTo(respond, turn) });
  }
}
