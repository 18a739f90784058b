import { validate } from "../../core/validation.js";
import type { AnyRow } from "../../records/context.js";
import { define, type EnvDefinition, type EnvOptions, envOptionsSchema } from "../definition.js";

/** An environment that makes one model call and scores the reply. */
export class SingleTurnEnv<S = never, R extends object = AnyRow, M extends string = never> implements EnvDefinition {
  readonly kind = "single-turn";

  constructor(options: EnvOptions<S, R, M>) {
    const checked = validate(envOptionsSchema, options, "INVALID_ENV", "SingleTurnEnv");
    define(this, checked, { maxTurns: 1, tools: null });
  }
}
