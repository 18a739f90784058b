import type { Registry } from "prom-client";
import type { Host, Protocol } from "../core/host.js";
import { sendJson } from "./http.js";
import { type ClientCounts, createRegistry } from "./metrics.js";

/** Serves `/health` and `/metrics`. */
export function monitoringProtocol(host: Host, countClients: () => ClientCounts): Protocol {
  let registry: Promise<Registry> | undefined;
  return {
    routes: {
      "GET /health": (_, response) => {
        const status = host.draining ? "unhealthy" : host.pool.health();
        sendJson(response, status === "unhealthy" ? 503 : 200, { status });
      },
      "GET /metrics": async (_, response) => {
        registry ??= createRegistry(host, countClients);
        const ready = await registry;
        const text = await ready.metrics();
        response.writeHead(200, { "content-type": ready.contentType }).end(text);
      },
    },
  };
}
