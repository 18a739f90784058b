import { Pool } from "../backend/pool/pool.js";
import type { EnvToLoad } from "../backend/pool/supervisor.js";
import { callsProtocol } from "./calls/protocol.js";
import { Host } from "./core/host.js";
import { ModelAllowlist } from "./core/model-allowlist.js";
import type { ServerSettings } from "./core/options.js";
import { framesProtocol } from "./frames/protocol.js";
import { Guard } from "./http/guard.js";
import { Listener } from "./http/listener.js";
import { monitoringProtocol } from "./http/monitoring.js";
import { openEnvProtocol } from "./openenv/protocol.js";
import { Sessions } from "./openenv/sessions.js";
import { bindPrimeRl, primeRlProtocol } from "./prime-rl/start.js";

export interface RunningHost {
  url: string;
  primeRlAddress: string | null;
  pool: Pool;
  listener: Listener;
}

/** Puts a pool and every protocol behind one port, or two with prime-rl. Options are refused before any worker starts. */
export async function startHost(env: EnvToLoad, settings: ServerSettings): Promise<RunningHost> {
  const guard = new Guard(settings);
  const allowlist = new ModelAllowlist(settings.allowModels);
  const primeRl = settings.primeRl === undefined ? undefined : await bindPrimeRl(settings.primeRl, settings);
  let pool: Pool | undefined;
  try {
    pool = await Pool.open(env, settings);
    const host = new Host(pool, settings, allowlist);
    const listener = new Listener(host, guard);
    const sessions = new Sessions(host);
    listener.add(framesProtocol(host));
    listener.add(callsProtocol(host));
    listener.add(openEnvProtocol(host, sessions));
    listener.add(monitoringProtocol(host, () => ({ sessions: sessions.size, connections: listener.sockets.size })));
    if (primeRl) listener.add(primeRlProtocol(host, primeRl));
    return { url: await listener.listen(), primeRlAddress: primeRl?.address ?? null, pool, listener };
  } catch (error) {
    await Promise.allSettled([pool?.close(), primeRl?.close()]);
    throw error;
  }
}
