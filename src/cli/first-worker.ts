import { startSpareProcess } from "../backend/pool/start-process.js";
import type { PoolFlags } from "./flags/pool.js";

/** A command that will open a pool calls this before it imports its heavy parts, so that both load at once. */
export function startFirstWorker({ numWorkers, isolation }: PoolFlags): void {
  if (numWorkers !== 0 && isolation !== "thread") startSpareProcess();
}
