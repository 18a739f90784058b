import { RollpoolError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import { functionOf, validate } from "../../core/validation.js";
import type { AnyRow, Context, ModelHandle } from "../../records/context.js";
import {
  type Agent,
  type AgentEndpoint,
  type ClientOptions,
  type CompleteChat,
  define,
  type EnvDefinition,
  type EnvOptions,
  envOptionsSchema,
} from "../definition.js";
import { type ActorOptions, actorsSchema } from "./actors.js";
import { type TurnOptions, turnOptions } from "./turns.js";

type TextPart = { type: "text"; text: string };
type ImagePart = { type: "image_url"; image_url: { url: string } };

/** A message, typed narrowly enough for the OpenAI SDK to take it. */
type SdkMessage =
  | { role: "system"; content: string }
  | { role: "developer"; content: string }
  | { role: "user"; content: string | (TextPart | ImagePart)[] }
  | { role: "assistant"; content: string | null }
  | { role: "tool"; content: string; tool_call_id: string };

interface ActorHandle extends ModelHandle {
  clientOptions: ClientOptions;
  endpoint(): Promise<AgentEndpoint>;
}

export interface AgentContext<S = unknown, R = AnyRow, M extends string = never>
  extends Omit<Context<S, R, M>, "prompt">,
    ModelHandle {
  prompt: SdkMessage[];
  clientOptions: ClientOptions;
  /** Serves the policy on a loopback URL, for a program that cannot be given `clientOptions`. */
  endpoint(): Promise<AgentEndpoint>;
  /** In self-play, gives the ways of calling the policy as one of the `actors`. */
  actAs(actor: string): ActorHandle;
}

export interface AgentEnvOptions<S, R, M extends string>
  extends EnvOptions<S, R, M>,
    TurnOptions<S, R, M>,
    ActorOptions {
  /** A harness's own loop. Text that it returns is the final answer; otherwise the last reply is. */
  run: (context: AgentContext<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => unknown;
}

const optionsSchema = envOptionsSchema.extend({
  ...turnOptions,
  actors: actorsSchema,
  run: functionOf<(context: object) => unknown>(),
});

/** An agent that calls the model itself. Each model call is recorded. */
export class AgentEnv<S = never, R extends object = AnyRow, M extends string = never> implements EnvDefinition {
  readonly kind = "agent";

  constructor(options: AgentEnvOptions<S, R, M>) {
    const { run, actors, ...common } = validate(optionsSchema, options, "INVALID_ENV", "AgentEnv");
    const agent: Agent = async (context, model, complete, clientOptions, endpoint = refuseEndpoint, accessOf) => {
      const actAs = (actor: string): ActorHandle => {
        const { complete, ...access } = accessOf?.(actor) ?? refuseOlderCopy("actAs()");
        return { model, client: clientFor(complete), ...access };
      };
      Object.assign(context, { model, client: clientFor(complete), clientOptions, endpoint, actAs });
      if (!clientOptions)
        Object.defineProperty(context, "clientOptions", { get: () => refuseOlderCopy("clientOptions") });
      return run(context);
    };
    define(this, common, { maxTurns: common.maxTurns, tools: null, actors, agent });
  }
}

function clientFor(complete: CompleteChat): ModelHandle["client"] {
  const create: CompleteChat = async (body) => {
    if (isObject(body) && body.stream) {
      throw new RollpoolError("ENV_ERROR", "context.client does not stream. Use new OpenAI(context.clientOptions).");
    }
    return complete(body);
  };
  return { chat: { completions: { create } } };
}

async function refuseEndpoint(): Promise<never> {
  return refuseOlderCopy("endpoint()");
}

/** Reading the missing options must throw, because an SDK that is given none calls its vendor's own server. */
function refuseOlderCopy(missing: string): never {
  throw new RollpoolError(
    "INVALID_ENV",
    "This AgentEnv was made by a newer copy of rollpool than the one that runs it, which cannot supply " +
      `context.${missing}. Run it with the copy that it imports, or use context.client.`,
  );
}
