import type { Abort } from "../core/abort.js";
import { RollpoolError, wrapError } from "../core/errors.js";
import { cloneJson, isObject, type JsonObject, toJson } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { preview } from "../core/validation.js";
import type { EnvSpec } from "../env/definition.js";
import type { Connections } from "../model/connections.js";
import { Endpoint, type EndpointMemory, newMemory, type RequestBody } from "../model/endpoint.js";
import { balance, type ReplicaHealth } from "../model/replicas.js";
import { type ModelReply, readReply } from "../model/reply.js";
import { httpTransport, relayTransport, withPermit } from "../model/transports.js";
import type { Call, ModelRoute } from "../records/call.js";
import type { Message } from "../records/messages.js";
import { mergeSamplingArgs } from "../records/sampling.js";
import { POLICY } from "../records/summary.js";

export interface Policy {
  readonly model: string;
  complete(request: RequestBody<Message>, abort: Abort): Promise<ModelReply>;
}

export interface CallModels {
  /** Absent in a call that only scores. */
  policy: Policy | undefined;
  others: [name: string, endpoint: Endpoint][];
  /** The policy's: the call's own, over the environment's. */
  sampling: JsonObject;
}

type Known = { memory: EndpointMemory; health: ReplicaHealth };

const REMEMBERED_ENDPOINTS = 256;

/** Turns the routes in a call's settings into models that can be called. */
export class ModelDirectory {
  readonly #limits: Limits;
  readonly #connections: Connections;
  readonly #calls = new WeakMap<Call, Map<EnvSpec, CallModels>>();
  readonly #servers = new Map<string, Known>();

  constructor(limits: Limits, connections: Connections) {
    this.#limits = limits;
    this.#connections = connections;
  }

  of(call: Call, spec: EnvSpec): CallModels {
    const known = this.#calls.get(call)?.get(spec);
    if (known) return known;
    const { policy, models } = call.settings;
    const made: CallModels = {
      policy: policy === "baseline" ? scriptedPolicy(spec) : policy ? this.#endpoint(call, POLICY, policy) : undefined,
      others: Object.entries(models).map(([name, route]) => [name, this.#endpoint(call, name, route)]),
      sampling: mergeSamplingArgs(spec.samplingArgs, call.settings.sampling_overrides),
    };
    this.#calls.set(call, (this.#calls.get(call) ?? new Map()).set(spec, made));
    return made;
  }

  #endpoint(call: Call, role: string, route: ModelRoute): Endpoint {
    const { replicas, paced, adaptive } = call.settings;
    const routes = role === POLICY ? [route, ...replicas] : [route];
    const servers = routes.map((one, at) => {
      const direct = one.via === "http" ? httpTransport(one, this.#connections) : undefined;
      const send =
        direct ?? relayTransport({ role, replica: at === 0 ? undefined : at - 1 }, call.caller, this.#limits);
      return { send: paced ? withPermit(send, call.caller) : send, ...this.#known(one) };
    });
    const [first] = servers;
    const send = first && servers.length === 1 ? first.send : balance(servers);
    const onOverload = (): void => call.caller.notify({ kind: "overload" });
    return new Endpoint(route, send, first?.memory ?? newMemory(), adaptive ? onOverload : undefined);
  }

  /** What is behind a relay may differ from call to call. */
  #known(route: ModelRoute): Known {
    const key = route.via === "http" ? `${route.base_url} ${route.model}` : undefined;
    const health = { inFlight: 0, failuresInARow: 0, tryAt: undefined };
    const known = this.#servers.get(key ?? "") ?? { memory: newMemory(), health };
    if (this.#servers.size >= REMEMBERED_ENDPOINTS) this.#servers.clear();
    if (key) this.#servers.set(key, known);
    return known;
  }
}

function scriptedPolicy({ baseline }: EnvSpec): Policy {
  return {
    model: "baseline",
    async complete({ messages, tools }) {
      let returned: unknown;
      try {
        returned = await baseline?.({
          messages: cloneJson([...messages]),
          tools: Array.isArray(tools) ? cloneJson(tools) : [],
        });
      } catch (thrown) {
        throw wrapError(thrown, "ENV_ERROR", "baseline failed");
      }
      const message = typeof returned === "string" ? { content: returned } : toJson(returned, "What baseline returns");
      if (!isObject(message)) {
        throw new RollpoolError("ENV_ERROR", `baseline must return text or a message (got ${preview(returned)}).`);
      }
      const calls = "tool_calls" in message && Array.isArray(message.tool_calls) && message.tool_calls.length > 0;
      return readReply({}, { finish_reason: calls ? "tool_calls" : "stop" }, message, messages.length);
    },
  };
}
