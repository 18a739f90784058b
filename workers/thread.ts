// A worker thread. This is piscina's task: it starts the runtime on a port of its own, and returns.
import { getHeapStatistics } from "node:v8";
import type { MessagePort } from "node:worker_threads";
import { WorkerRuntime } from "./runtime.js";

export function serveOnPort({ port, trace }: { port: MessagePort; trace: Uint32Array }): void {
  // A thread's own streams go to the caller's stdout, and lose what was written just before a crash.
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      port.postMessage(Buffer.from(chunk).toString());
      const done = rest.at(-1);
      if (typeof done === "function") process.nextTick(done);
      return true;
    };
  }
  const runtime = new WorkerRuntime({
    write: (bytes) => port.postMessage(bytes.buffer, [bytes.buffer]),
    noteTrace: (value) => Atomics.store(trace, 0, value),
    memoryBytes() {
      const { used_heap_size, external_memory } = getHeapStatistics();
      return used_heap_size + external_memory;
    },
  });
  port.on("message", (bytes: ArrayBuffer | null) => {
    // The pool sends null to ask the thread to exit.
    if (bytes === null) runtime.exit();
    else runtime.receive(Buffer.from(bytes));
  });
}
