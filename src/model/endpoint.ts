// Puts a model's API and its wrappers together.
import type { Limits } from "../core/limits.js";
import { type Call, type ModelRoute, providerOf } from "../records/call.js";
import { POLICY } from "../records/summary.js";
import { chatApi } from "./chat-api.js";
import type { Connections } from "./connections.js";
import { type CallContext, type RequestBody, type Send, wrap } from "./model-call.js";
import { modelError } from "./model-error.js";
import type { ModelReply } from "./reply.js";
import { ServerMemory } from "./server-memory.js";
import { httpTransport, relayTransport } from "./transports.js";
import { ServerCalls, withAdmission } from "./wrappers/admission.js";
import { withCache } from "./wrappers/cache.js";
import { withOverloadNotice } from "./wrappers/overload.js";
import { withPolicyVersion } from "./wrappers/policy-version.js";
import { withRate } from "./wrappers/rate.js";
import { withRepairs } from "./wrappers/repairs.js";
import { acrossReplicas, type ReplicaHealth } from "./wrappers/replicas.js";
import { withRetries } from "./wrappers/retries.js";
import { withSavedReplies } from "./wrappers/saved-replies.js";
import { withSilenceLimit } from "./wrappers/silence.js";

/** One model of one call, ready to be called. */
export interface Endpoint<M = unknown> {
  readonly model: string;
  complete(request: RequestBody<M>, context: CallContext): Promise<ModelReply>;
}

interface KnownServer {
  memory: ServerMemory;
  health: ReplicaHealth;
  calls: ServerCalls;
}

const REMEMBERED_SERVERS = 256;

/** Makes a worker's endpoints, and keeps what it learns about their servers from one call to the next. */
export class Endpoints {
  readonly #limits: Limits;
  readonly #connections: Connections;
  readonly #servers = new Map<string, KnownServer>();

  constructor(limits: Limits, connections: Connections) {
    this.#limits = limits;
    this.#connections = connections;
  }

  open(call: Call, role: string, route: ModelRoute): Endpoint {
    const { settings, caller } = call;
    const { memory, calls } = this.#knownServer(route);
    const rules = {
      maxRetries: route.max_retries,
      waitsWhenBusy: settings.adaptive,
      outageTimeoutMs: settings.outage_timeout_ms,
    };
    const send = wrap(this.#sendToAnyServer(call, role, route), [
      settings.cache !== undefined && withCache(role),
      withSavedReplies(route.model),
      withRepairs(memory),
      withRetries(route.model, rules, memory),
      settings.adaptive && withOverloadNotice(caller),
      settings.throttled && withAdmission(role, caller, calls),
    ]);
    return {
      model: route.model,
      async complete(request, context) {
        const outcome = await send(request, context);
        if (outcome.kind === "reply") return outcome.reply;
        throw modelError(route, outcome);
      },
    };
  }

  #sendToAnyServer(call: Call, role: string, route: ModelRoute): Send {
    const { replicas } = call.settings;
    if (role !== POLICY || replicas.length === 0) return this.#sendToServer(call, role, route, undefined);
    const servers = [route, ...replicas].map((server, index) => ({
      send: this.#sendToServer(call, role, server, index === 0 ? undefined : index - 1),
      health: this.#knownServer(server).health,
    }));
    return acrossReplicas(servers);
  }

  #sendToServer({ settings, caller }: Call, role: string, route: ModelRoute, replica: number | undefined): Send {
    const transport =
      route.via === "http"
        ? httpTransport(route, this.#connections)
        : relayTransport({ role, replica }, caller, this.#limits);
    const onOverdue = (silent_ms: number): void => caller.notify({ kind: "overdue", role, silent_ms });
    return wrap(chatApi(transport), [
      settings.paced && withRate(caller),
      role === POLICY && withPolicyVersion,
      settings.request_timeout_ms !== null && withSilenceLimit(settings.request_timeout_ms, onOverdue),
    ]);
  }

  #knownServer(route: ModelRoute): KnownServer {
    const key = JSON.stringify([route.via, providerOf(route), route.base_url, route.model]);
    const known = this.#servers.get(key) ?? newServer();
    if (this.#servers.size >= REMEMBERED_SERVERS) this.#servers.clear();
    this.#servers.set(key, known);
    // What is behind a relay may differ from call to call, so nothing that was learnt of it is kept.
    return route.via === "http" ? known : { ...newServer(), calls: known.calls };
  }
}

function newServer(): KnownServer {
  const health = { inFlight: 0, failuresInARow: 0, tryAt: undefined };
  return { memory: new ServerMemory(), health, calls: new ServerCalls() };
}
