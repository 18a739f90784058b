import type { Abort } from "../core/abort.js";
import { RollpoolError } from "../core/errors.js";
import type { Transport } from "./endpoint.js";
import { NOT_LISTENING } from "./outcome.js";

/** What a worker knows of one server. It outlives a call. */
export interface ReplicaHealth {
  inFlight: number;
  failuresInARow: number;
  /** While it is down: when one new rollout may find out whether it is back. */
  tryAt: number | undefined;
}

interface Replica {
  send: Transport;
  health: ReplicaHealth;
}

/** One failure may be the request's. This many in a row are the server's. */
const MAX_FAILURES = 3;
const TRY_EVERY_MS = 1000;

/** Spreads rollouts over servers of one model. Each stays where it began, and so near its cached prefix, while that is up. */
export function balance(replicas: readonly Replica[]): Transport {
  /** A rollout's calls all carry its `Abort`. */
  const homes = new WeakMap<Abort, Replica>();
  let turn = 0;

  const choose = (tried: ReadonlySet<Replica>): Replica | undefined => {
    const now = performance.now();
    const start = turn++ % replicas.length;
    const open = [...replicas.slice(start), ...replicas.slice(0, start)].filter((one) => !tried.has(one));
    const due = open.find(({ health }) => health.tryAt !== undefined && health.tryAt <= now);
    if (due) due.health.tryAt = now + TRY_EVERY_MS;
    const up = open.filter(({ health }) => health.tryAt === undefined);
    return due ?? up.sort((a, b) => a.health.inFlight - b.health.inFlight)[0] ?? open[0];
  };

  return async (body, abort) => {
    const tried = new Set<Replica>();
    const home = homes.get(abort);
    let replica = home && home.health.tryAt === undefined ? home : choose(tried);
    for (; replica; ) {
      const { send, health } = replica;
      homes.set(abort, replica);
      tried.add(replica);
      health.inFlight++;
      const exchange = await send(body, abort).finally(() => health.inFlight--);
      const failed = exchange.kind === "unreachable" || (exchange.kind === "reply" && exchange.status >= 500);
      health.failuresInARow = failed ? health.failuresInARow + 1 : 0;
      const refused = exchange.kind === "unreachable" && exchange.code !== null && NOT_LISTENING.test(exchange.code);
      health.tryAt = refused || health.failuresInARow >= MAX_FAILURES ? performance.now() + TRY_EVERY_MS : undefined;
      replica = health.tryAt === undefined ? undefined : choose(tried);
      if (!replica) return exchange;
    }
    throw new RollpoolError("INTERNAL", "A model has no server.");
  };
}
