import { validate } from "../../core/validation.js";
import type { AnyRow } from "../../records/context.js";
import { define, type EnvDefinition, type EnvOptions, envOptionsSchema } from "../definition.js";

/** One model call, then the rubric. */
export class SingleTurnEnv<S = never, R extends object = AnyRow, M extends string = never> implements EnvDefinition {
  readonly kind = "single-turn";

  constructor(options: EnvOptions<S, R, M>) {
    define(this, validate(envOptionsSchema, options, "INVALID_ENV", "SingleTurnEnv"), { maxTurns: 1, tools: null });
  }
}
