import { cancelled } from "../core/errors.js";
import { checkSize, type Limits } from "../core/limits.js";
import { VERSION } from "../core/version.js";
import type { Caller, HttpRoute, ModelCall } from "../records/call.js";
import type { Connections } from "./connections.js";
import type { Transport } from "./endpoint.js";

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
  return (body, abort) => connections.post(target, body, abort);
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

/** The caller spaces permits, which is how one rate holds across all workers and machines. */
export function withPermit(send: Transport, caller: Caller): Transport {
  return async (body, abort) => {
    abort.throwIfAborted();
    const isGranted = await abort.race(caller.waitForPermit(abort.signal));
    if (!isGranted) throw cancelled();
    return send(body, abort);
  };
}
