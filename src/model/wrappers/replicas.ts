import type { CallOwner, Send } from "../model-call.js";
import type { Outcome } from "../outcome.js";

/** What a worker knows of one server. It outlives a call. */
export interface ReplicaHealth {
  inFlight: number;
  failuresInARow: number;
  /** Set while the server is down. From this time on, one new rollout may find out whether it is back. */
  tryAt: number | undefined;
}

interface Replica {
  send: Send;
  health: ReplicaHealth;
}

/** One failure may be the request's. This many in a row are the server's. */
const MAX_FAILURES = 3;
const TRY_EVERY_MS = 1000;

/**
 * Spreads rollouts over the servers of one model. A rollout stays with its server, which has its prompt cached, for as
 * long as that is up.
 */
export function acrossReplicas(replicas: readonly Replica[]): Send {
  const homes = new WeakMap<CallOwner, Replica>();
  let firstChoice = 0;

  /** Prefers a server that is due for a new try, then the least busy one that is up, then any that is left. */
  const choose = (tried: ReadonlySet<Replica>): Replica | undefined => {
    const inTurn = [...replicas.slice(firstChoice), ...replicas.slice(0, firstChoice)];
    firstChoice = (firstChoice + 1) % replicas.length;
    const untried = inTurn.filter((replica) => !tried.has(replica));
    const now = performance.now();
    const due = untried.find(({ health }) => health.tryAt !== undefined && health.tryAt <= now);
    if (due) {
      due.health.tryAt = now + TRY_EVERY_MS;
      return due;
    }
    const [leastBusy] = untried.filter(isUp).sort((a, b) => a.health.inFlight - b.health.inFlight);
    return leastBusy ?? untried[0];
  };

  return async (request, context) => {
    const tried = new Set<Replica>();
    const home = homes.get(context.owner);
    let replica = home && isUp(home) ? home : choose(tried);
    let outcome: Outcome = { kind: "unreachable", detail: "it has no server" };
    while (replica) {
      homes.set(context.owner, replica);
      tried.add(replica);
      replica.health.inFlight++;
      try {
        outcome = await replica.send(request, context);
      } finally {
        replica.health.inFlight--;
      }
      noteOutcome(replica.health, outcome);
      replica = isUp(replica) ? undefined : choose(tried);
    }
    return outcome;
  };
}

function isUp({ health }: Replica): boolean {
  return health.tryAt === undefined;
}

function noteOutcome(health: ReplicaHealth, outcome: Outcome): void {
  const cannotBeReached = outcome.kind === "unreachable" || outcome.kind === "untrusted";
  const hasFailed = cannotBeReached || (outcome.kind === "transient" && !outcome.rateLimited);
  health.failuresInARow = hasFailed ? health.failuresInARow + 1 : 0;
  const isDown = cannotBeReached || health.failuresInARow >= MAX_FAILURES;
  health.tryAt = isDown ? performance.now() + TRY_EVERY_MS : undefined;
}
