// V8 lets a heap grow to four times what is live before it collects it. With thousands of calls in flight that is most
// of a process's memory, while CPU is to spare, so the heap is then collected sooner. With few calls it is the other way
// round. The setting holds for the whole process, so only a process of our own may change it.
import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { BEFORE_CONNECT, setV8Flag } from "./own-process.js";

const MANY_CALLS = 1000;
/** Lets the heap double. A lower figure saves little more memory, and its pauses leave the model server short of calls. */
const TIGHT_PERCENT = 100;
/** V8 then chooses for itself. */
const DEFAULT_PERCENT = 0;

/** For the command, which knows how many rollouts it was told to run at once. */
export function collectSoonerIfMany(maxConcurrent: number | undefined): void {
  if (maxConcurrent !== undefined && maxConcurrent >= MANY_CALLS) setHeapGrowth(TIGHT_PERCENT);
}

/** For a worker, whose load comes and goes. Each model call in flight has a connection of its own. */
export function collectSoonerWhileBusy(): void {
  let connections = 0;
  const onClose = (): void => {
    connections--;
    if (connections === MANY_CALLS / 2) setHeapGrowth(DEFAULT_PERCENT);
  };
  // A connection counts before it is open, since a burst of calls sets the heap's next limit before any of them is.
  subscribe(BEFORE_CONNECT, () => {
    connections++;
    if (connections === MANY_CALLS) setHeapGrowth(TIGHT_PERCENT);
  });
  subscribe("undici:client:connectError", onClose);
  subscribe("undici:client:connected", (message) => (message as { socket: Socket }).socket.on("close", onClose));
}

function setHeapGrowth(percent: number): void {
  setV8Flag(`--heap-growing-percent=${percent}`);
}
