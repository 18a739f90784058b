import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { setFlagsFromString } from "node:v8";

const MANY_CONNECTIONS = 1000;
const TIGHT_PERCENT = 30;
/** V8 then chooses for itself. */
const DEFAULT_PERCENT = 0;

/**
 * V8 lets a heap grow to four times what is live before it collects it. With thousands of calls in flight that is most
 * of a worker's memory, while CPU is to spare, so the heap is then collected sooner. With few calls it is the other way
 * round. The setting holds for the whole process, so only a process of our own may change it.
 */
export function collectSoonerUnderManyCalls(): void {
  let connections = 0;
  const onClose = (): void => {
    connections--;
    if (connections === MANY_CONNECTIONS / 2) setHeapGrowth(DEFAULT_PERCENT);
  };
  // Each model call in flight has a connection of its own.
  subscribe("undici:client:connected", (message) => {
    (message as { socket: Socket }).socket.on("close", onClose);
    connections++;
    if (connections === MANY_CONNECTIONS) setHeapGrowth(TIGHT_PERCENT);
  });
}

function setHeapGrowth(percent: number): void {
  setFlagsFromString(`--heap-growing-percent=${percent}`);
}
