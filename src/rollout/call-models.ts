import { RollpoolError, wrapError } from "../core/errors.js";
import { cloneJson, isObject, type JsonObject, toJson } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { preview } from "../core/validation.js";
import type { EnvSpec } from "../env/definition.js";
import type { Connections } from "../model/connections.js";
import { type Endpoint, Endpoints } from "../model/endpoint.js";
import { readReply } from "../model/reply.js";
import { type Call, secretsOf } from "../records/call.js";
import type { Message } from "../records/messages.js";
import { mergeSamplingArgs } from "../records/sampling.js";
import { POLICY } from "../records/summary.js";

type Policy = Endpoint<Message>;

export interface CallModels {
  /** Absent in a call that only scores. */
  policy: Policy | undefined;
  others: [name: string, endpoint: Endpoint][];
  /** The policy's sampling arguments: the call's own, over the environment's. */
  sampling: JsonObject;
  /** The keys that these models are called with. */
  secrets: readonly string[];
}

/** Turns the routes in a call's settings into models that can be called. */
export class ModelDirectory {
  readonly #endpoints: Endpoints;
  readonly #calls = new WeakMap<Call, Map<EnvSpec, CallModels>>();

  constructor(limits: Limits, connections: Connections) {
    this.#endpoints = new Endpoints(limits, connections);
  }

  /** Each source of an `EnvGroup` has its own sampling arguments and scripted policy, so models are kept by spec. */
  of(call: Call, spec: EnvSpec): CallModels {
    const modelsBySpec = this.#calls.get(call) ?? new Map<EnvSpec, CallModels>();
    const known = modelsBySpec.get(spec);
    if (known) return known;
    const { models, sampling_overrides } = call.settings;
    const made: CallModels = {
      policy: this.#policyOf(call, spec),
      others: Object.entries(models).map(([name, route]) => [name, this.#endpoints.open(call, name, route)]),
      sampling: mergeSamplingArgs(spec.samplingArgs, sampling_overrides),
      secrets: secretsOf(call.settings),
    };
    modelsBySpec.set(spec, made);
    this.#calls.set(call, modelsBySpec);
    return made;
  }

  #policyOf(call: Call, spec: EnvSpec): Policy | undefined {
    const { policy } = call.settings;
    if (policy === null) return undefined;
    return policy === "baseline" ? scriptedPolicy(spec) : this.#endpoints.open(call, POLICY, policy);
  }
}

function scriptedPolicy({ baseline }: EnvSpec): Policy {
  return {
    model: "baseline",
    async complete({ messages, tools }, { owner, policyVersion }) {
      const version = policyVersion?.();
      let returned: unknown;
      try {
        returned = await owner.charge(() =>
          baseline?.({
            messages: cloneJson([...messages]),
            tools: Array.isArray(tools) ? cloneJson(tools) : [],
          }),
        );
      } catch (thrown) {
        throw wrapError(thrown, "ENV_ERROR", "baseline failed");
      }
      const message = typeof returned === "string" ? { content: returned } : toJson(returned, "What baseline returns");
      if (!isObject(message)) {
        throw new RollpoolError("ENV_ERROR", `baseline must return text or a message (got ${preview(returned)}).`);
      }
      const calls = "tool_calls" in message && Array.isArray(message.tool_calls) && message.tool_calls.length > 0;
      const reply = readReply({}, { finish_reason: calls ? "tool_calls" : "stop" }, message, messages.length);
      reply.policyVersion = version;
      return reply;
    },
  };
}
