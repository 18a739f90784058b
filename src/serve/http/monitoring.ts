import type { Registry } from "prom-client";
import type { PoolStats } from "../../backend/pool/events.js";
import type { Host, Protocol } from "../core/host.js";
import { sendJson } from "./http.js";

interface Load {
  sessions: number;
  connections: number;
}

/** `/health` and `/metrics`. */
export function monitoringProtocol(host: Host, load: () => Load): Protocol {
  let registry: Promise<Registry> | undefined;
  return {
    routes: {
      "GET /health": (_, response) => {
        const status = host.draining ? "unhealthy" : host.pool.health();
        sendJson(response, status === "unhealthy" ? 503 : 200, { status });
      },
      "GET /metrics": async (_, response) => {
        registry ??= register(host, load);
        const ready = await registry;
        const text = await ready.metrics();
        response.writeHead(200, { "content-type": ready.contentType }).end(text);
      },
    },
  };
}

type Reading = number | [label: string, value: number][];

/** A registry of its own, since the global one belongs to the program that embeds us. */
async function register(host: Host, load: () => Load): Promise<Registry> {
  const { Counter, Gauge, Registry } = await import("prom-client");
  const registry = new Registry();
  const add = (name: string, help: string, read: (stats: PoolStats) => Reading, label?: string): void => {
    const collect = (): void => {
      const reading = read(host.pool.stats());
      metric.reset();
      if (typeof reading === "number") metric.inc(reading);
      else for (const [key, value] of reading) metric.inc({ [label ?? ""]: key }, value);
    };
    const options = {
      name: `rollpool_${name}`,
      help,
      labelNames: label ? [label] : [],
      registers: [registry],
      collect,
    };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
  };
  const STATES = ["starting", "ready", "isolating", "draining"];
  add(
    "workers",
    "Workers, by state.",
    ({ workers }) => STATES.map((state) => [state, workers.filter((one) => one.state === state).length]),
    "state",
  );
  add("worker_memory_bytes", "Memory of all workers.", ({ workers }) =>
    workers.reduce((sum, one) => sum + (one.memoryBytes ?? 0), 0),
  );
  add("rollouts_in_flight", "Rollouts that hold a slot.", () => host.queue.running);
  add("requests_waiting", "Requests that wait for a slot.", () => host.queue.waiting);
  add("connections", "Open WebSockets.", () => load().connections);
  add("sessions", "Open sessions.", () => load().sessions);
  add("groups_total", "Groups that have finished.", (stats) => stats.completedGroups);
  add("steps_total", "Steps of sessions.", () => host.steps);
  add("retries_total", "Requests that were sent to a worker again.", (stats) => stats.retries);
  add("worker_starts_total", "Workers started.", (stats) => stats.workerStarts);
  add(
    "worker_exits_total",
    "Workers that ended, by reason.",
    ({ crashes, stalls, startFailures, recycled }) =>
      Object.entries({ crashed: crashes, stalled: stalls, start_failed: startFailures, recycled }),
    "reason",
  );
  add(
    "refusals_total",
    "Connections and session requests that got an error, by code.",
    () => [...host.refusals],
    "code",
  );
  return registry;
}
