import type { Abort } from "../core/abort.js";
import { checkSize, type Limits } from "../core/limits.js";
import { VERSION } from "../core/version.js";
import type { Caller, Exchange, HttpRoute, ModelCall } from "../records/call.js";
import type { Connections } from "./connections.js";

/** Sends a chat request, as JSON. `onBytes` is called as the reply arrives, where that can be seen. */
export type Transport = (body: string, abort: Abort, onBytes?: () => void) => Promise<Exchange>;

export function httpTransport(route: HttpRoute, connections: Connections): Transport {
  const url = new URL(route.base_url);
  const headers = new Map([
    ["content-type", "application/json"],
    ["user-agent", `rollpool/${VERSION}`],
  ]);
  if (route.api_key !== null) headers.set("authorization", `Bearer ${route.api_key}`);
  if (url.username || url.password) {
    const credentials = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
    headers.set("authorization", `Basic ${Buffer.from(credentials).toString("base64")}`);
  }
  for (const [name, value] of Object.entries(route.headers)) headers.set(name.toLowerCase(), value);
  const base = url.pathname.replace(/\/+$/, "").replace(/\/chat\/completions$/, "");
  const target = { origin: url.origin, path: `${base}/chat/completions${url.search}`, headers: [...headers].flat() };
  return (body, abort, onBytes) => connections.post(target, { body, abort, onBytes });
}

export function relayTransport(
  { role, replica }: Omit<ModelCall, "request">,
  caller: Caller,
  limits: Limits,
): Transport {
  return async (body, abort) => {
    abort.throwIfAborted();
    checkSize(body, "A request for the caller's client", limits, "maxFrameBytes");
    return abort.race(caller.callModel({ role, replica, request: body }, abort.signal));
  };
}
