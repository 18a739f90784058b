import { checkSize, type Limits } from "../core/limits.js";
import { VERSION } from "../core/version.js";
import { type HttpRoute, PERMIT, type Relay } from "../records/backend.js";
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

export function relayTransport(role: string, relay: Relay, limits: Limits): Transport {
  return async (body, abort) => {
    abort.throwIfAborted();
    checkSize(body, "A request for the caller's client", limits, "maxFrameBytes");
    return abort.race(relay(role, body, abort.signal));
  };
}

/** The caller spaces permits, which is how one rate holds across all workers and machines. */
export function withPermit(send: Transport, relay: Relay): Transport {
  return async (body, abort) => {
    abort.throwIfAborted();
    const permit = await abort.race(relay(PERMIT, "", abort.signal));
    return permit.kind === "reply" ? send(body, abort) : permit;
  };
}
