import { z } from "zod";
import { messageOf } from "../core/errors.js";
import { isObject, type Json, type JsonObject, toJson } from "../core/json.js";
import { explainIssues, validate } from "../core/validation.js";
import type { RunContext } from "../records/context.js";
import type { Refusal } from "../records/session.js";
import type { Turn, TurnResult } from "./definition.js";
import { isZodSchema, tryParseSync } from "./tool-schema.js";
import { isToolError } from "./tools.js";

/** The result of one step. */
export interface Transition<O = unknown> {
  observation: O;
  reward?: number | null;
  done?: boolean;
}

export const schemaOption = z.custom<z.ZodType>(isZodSchema, "must be a zod 4 schema").optional();

const transitionSchema = z.strictObject({
  observation: z.custom<unknown>((value) => value !== undefined, "is missing"),
  reward: z.number("must be a finite number").nullish(),
  done: z.boolean().default(false),
});

interface ActionOptions {
  actionSchema?: z.ZodType;
  observationSchema?: z.ZodType;
  /** Returns the current observation. */
  observe(context: RunContext): unknown;
  step(action: unknown, context: RunContext): unknown;
  render?(observation: unknown): string;
  onObservation?(context: RunContext, observation: Json): void;
}

/** Takes JSON actions: checks each, runs the author's `step`, and checks what that returns. */
export class Actions {
  readonly action_schema: JsonObject;
  readonly observation_schema: JsonObject | null;
  readonly observe: ActionOptions["observe"];
  readonly #options: ActionOptions;

  constructor(options: ActionOptions) {
    this.#options = options;
    this.observe = options.observe;
    this.action_schema = toJsonSchema(options.actionSchema ?? z.string(), "input");
    this.observation_schema = options.observationSchema ? toJsonSchema(options.observationSchema, "output") : null;
  }

  act(action: unknown, turn: Turn): Promise<TurnResult> {
    return this.take(() => action, turn);
  }

  /**
   * Takes the action that `findAction` returns. Like `step`, `findAction` may throw a `ToolError`.
   * A step that gives no reward earns 0, because a step whose reward is null would be given the rollout's reward.
   */
  async take(findAction: () => unknown, turn: Turn): Promise<TurnResult> {
    const { actionSchema = z.string(), step, render } = this.#options;
    const refuse = (kind: Refusal["kind"], message: string): TurnResult => {
      turn.say([{ role: "user", content: `Error: ${message}` }]);
      return { stop: null, reward: 0, refusal: { kind, message } };
    };
    let returned: unknown;
    try {
      const given = findAction();
      const action = tryParseSync(actionSchema, given) ?? (await actionSchema.safeParseAsync(given));
      if (!action.success) {
        const why = explainIssues(actionSchema, given, action.error.issues);
        return refuse("invalid_args", `that is not a valid action: ${why}`);
      }
      returned = await step(action.data, turn.context);
    } catch (thrown) {
      if (!isToolError(thrown)) throw thrown;
      return refuse("execution_error", messageOf(thrown));
    }
    const subject = "step must return { observation, reward, done }";
    const { observation: raw, reward, done } = validate(transitionSchema, returned, "ENV_ERROR", subject);
    const observation = toJson(raw, "An observation", turn.limits.maxDepth);
    this.#options.onObservation?.(turn.context, observation);
    turn.say([{ role: "user", content: render ? render(raw) : asText(observation) }]);
    return { observation, reward: reward ?? 0, stop: done ? "env_stopped" : null };
  }
}

export function asText(observation: Json): string {
  return typeof observation === "string" ? observation : JSON.stringify(observation);
}

function toJsonSchema(schema: z.ZodType, io: "input" | "output"): JsonObject {
  const converted = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  const written = toJson({ ...converted, $schema: undefined }, "A schema");
  return isObject(written) ? written : {};
}
