import type { Abort } from "../core/abort.js";
import { checkSize, type Limits } from "../core/limits.js";
import { type Caller, CHAT, type Exchange, type HttpRoute, type ModelCall } from "../records/call.js";
import type { Connections } from "./connections.js";
import type { providerTransport } from "./providers/transport.js";
import { routeHeaders } from "./route-headers.js";

/** Sends a chat request, as JSON. `onBytes` is called as the reply arrives, where that can be seen. */
export type Transport = (body: string | Buffer, abort: Abort, onBytes?: () => void) => Promise<Exchange>;

export function httpTransport(route: HttpRoute, connections: Connections): Transport {
  if (route.provider !== CHAT || route.base_url === null) return packageTransport(route, connections);
  const url = new URL(route.base_url);
  const headers: [string, string][] = [["content-type", "application/json"]];
  if (route.api_key !== null) headers.push(["authorization", `Bearer ${route.api_key}`]);
  const base = url.pathname.replace(/\/+$/, "").replace(/\/chat\/completions$/, "");
  const path = `${base}/chat/completions${url.search}`;
  const target = { origin: url.origin, path, headers: routeHeaders(route, headers) };
  return (body, abort, onBytes) => connections.post(target, { body, abort, onBytes });
}

/** Loads the provider's package at the first model call, so that no other run pays for it. */
function packageTransport(route: HttpRoute, connections: Connections): Transport {
  let loading: ReturnType<typeof providerTransport> | undefined;
  return async (body, abort, onBytes) => {
    loading ??= import("./providers/transport.js").then((loaded) => loaded.providerTransport(route, connections));
    const transport = await abort.race(loading);
    return transport(body.toString(), abort, onBytes);
  };
}

export function relayTransport(
  { role, replica }: Omit<ModelCall, "request">,
  caller: Caller,
  limits: Limits,
): Transport {
  return async (body, abort) => {
    abort.throwIfAborted();
    const request = body.toString();
    checkSize(request, "A request for the caller's client", limits, "maxFrameBytes");
    return abort.race(caller.callModel({ role, replica, request }, abort.signal));
  };
}
