import { Abort } from "../../core/abort.js";
import { cancelled } from "../../core/errors.js";
import { redactText, secretsIn } from "../../core/redact.js";
import { explain } from "../explain.js";
import type { EnvironmentFlags } from "../flags/environment.js";
import type { PoolFlags } from "../flags/pool.js";
import { logPoolEvents, type Watched } from "../pool-log.js";
import { type Interruption, onInterruption, statusOf } from "../process.js";
import { divertOutput, log, print } from "../terminal.js";
import { UsageError } from "../usage-error.js";

export interface ServiceFlags extends EnvironmentFlags, PoolFlags {
  verbose?: boolean;
}

interface Service {
  /** What is printed on stdout. */
  ready: string;
  pool: Watched;
  /** Resolves if it cannot go on. */
  failed?: Promise<unknown>;
  close(): Promise<void>;
}

/** The life of a command that serves until a signal: a host or a node. Returns its exit status. */
export async function runService(flags: ServiceFlags, start: () => Promise<Service>): Promise<number> {
  if (flags.numWorkers === 0) throw new UsageError("Only a pool can be served, so -w must be 1 or more.");
  divertOutput();
  const loading = new Abort();
  let early: Interruption | undefined;
  const interrupted = new Promise<Interruption>((resolve) =>
    onInterruption((interruption) => {
      early = interruption;
      loading.abort(cancelled());
      resolve(interruption);
    }),
  );
  const say = (error: unknown): void =>
    log(redactText(`error: ${explain(error, flags.verbose === true)}`, secretsIn(flags.envArgs ?? {})));
  let service: Service;
  try {
    service = await loading.race(start());
  } catch (error) {
    if (early) return statusOf(early);
    say(error);
    return 2;
  }
  logPoolEvents(service.pool, flags.verbose === true);
  print(service.ready);
  const end = await Promise.race([interrupted, service.failed?.then((uncaught) => ({ uncaught })) ?? interrupted]);
  if ("signal" in end) log(`Got ${end.signal}. Draining; press Ctrl-C again to exit at once.`);
  else say(end.uncaught);
  await service.close();
  return "signal" in end ? 0 : 2;
}
