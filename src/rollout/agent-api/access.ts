// The two ways in which an agent's SDK reaches the policy. What they need is loaded only once one is used.

import { hasProxyVariable } from "../../core/proxy.js";
import type { AgentEndpoint, ClientOptions } from "../../env/definition.js";
import type { RequestHandler } from "./handler.js";
import type { ServedPolicy } from "./served-policy.js";

export interface PolicyAccess {
  /** SDK options whose `fetch` needs no socket. */
  clientOptions: ClientOptions;
  endpoint(): Promise<AgentEndpoint>;
}

export function accessTo(policy: ServedPolicy): PolicyAccess {
  let handler: Promise<RequestHandler> | undefined;
  let endpoint: Promise<AgentEndpoint> | undefined;
  const handle = async (request: Request): Promise<Response> => {
    handler ??= import("./handler.js").then(({ RequestHandler }) => new RequestHandler(policy));
    return (await handler).handle(request);
  };
  const open = async (): Promise<AgentEndpoint> => {
    const { serve } = await import("./listener.js");
    const { origin, apiKey } = await serve(handle, policy.abort);
    return { baseUrl: `${origin}/v1`, apiKey, env: variablesFor(origin, apiKey) };
  };
  return {
    clientOptions: {
      // This name never resolves, so a client that ignores our `fetch` reaches no server.
      baseURL: "http://policy.invalid/v1",
      apiKey: "unused",
      // The rollout retries model calls and keeps the deadline, so the SDK must do neither.
      maxRetries: 0,
      timeout: 2 ** 31 - 1,
      fetch: (input, init) => handle(new Request(input, init)),
    },
    async endpoint() {
      policy.abort.throwIfAborted();
      endpoint ??= open();
      return endpoint;
    },
  };
}

function variablesFor(origin: string, apiKey: string): Record<string, string> {
  return {
    OPENAI_BASE_URL: `${origin}/v1`,
    // This is the name that LiteLLM and LangChain have long read.
    OPENAI_API_BASE: `${origin}/v1`,
    OPENAI_API_KEY: apiKey,
    ANTHROPIC_BASE_URL: origin,
    ANTHROPIC_API_KEY: apiKey,
    // Both of Anthropic's variables are set, so that a program which inherits the others gets no real key in either.
    ANTHROPIC_AUTH_TOKEN: apiKey,
    ...proxyExemption(new URL(origin).hostname),
  };
}

/** Python's clients send even a loopback request through a proxy, unless its host is exempt. */
function proxyExemption(host: string): Record<string, string> {
  const { no_proxy, NO_PROXY, all_proxy, ALL_PROXY } = process.env;
  const exempt = no_proxy || NO_PROXY;
  if (exempt === "*" || !(hasProxyVariable() || all_proxy || ALL_PROXY)) return {};
  const hosts = exempt ? `${exempt},${host}` : host;
  return { NO_PROXY: hosts, no_proxy: hosts };
}
