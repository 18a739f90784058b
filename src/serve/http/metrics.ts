import type { Registry } from "prom-client";
import type { PoolStats } from "../../backend/pool/events.js";
import type { Host } from "../core/host.js";

export interface ClientCounts {
  sessions: number;
  connections: number;
}

const WORKER_STATES = ["starting", "ready", "isolating", "draining"];

/** A series has either one value, or a value for each value of its label. */
type Reading = number | [label: string, value: number][];

/** Makes a registry for the host's series, since the global one belongs to the program that embeds rollpool. */
export async function createRegistry(host: Host, countClients: () => ClientCounts): Promise<Registry> {
  const { Counter, Gauge, Registry } = await import("prom-client");
  const registry = new Registry();
  const add = (name: string, help: string, read: (stats: PoolStats) => Reading, label?: string): void => {
    const collect = (): void => {
      const reading = read(host.pool.stats());
      metric.reset();
      if (typeof reading === "number") {
        metric.inc(reading);
        return;
      }
      for (const [key, value] of reading) metric.inc({ [label ?? ""]: key }, value);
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

  add(
    "workers",
    "Workers, by state.",
    ({ workers }) => WORKER_STATES.map((state) => [state, workers.filter((one) => one.state === state).length]),
    "state",
  );
  add("worker_memory_bytes", "Memory of all workers.", ({ workers }) =>
    workers.reduce((sum, one) => sum + (one.memoryBytes ?? 0), 0),
  );
  add("rollouts_in_flight", "Rollouts that hold a slot.", () => host.queue.running);
  add("requests_waiting", "Requests that wait for a slot.", () => host.queue.waiting);
  add("connections", "Open WebSockets.", () => countClients().connections);
  add("sessions", "Open sessions.", () => countClients().sessions);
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
