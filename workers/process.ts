// A worker process. Frames travel on descriptor 3, traces on 4 and pulses on 5, so the environment may print what it likes.
import { writeSync } from "node:fs";
import { Socket } from "node:net";
import { collectSoonerWhileBusy } from "../src/core/heap-growth.js";
import { tuneOwnProcess } from "../src/core/own-process.js";

tuneOwnProcess();
// A static import would be compiled before the compile cache is on.
const { WorkerRuntime } = await import("./runtime.js");

const channel = new Socket({ fd: 3 });
const trace = Buffer.alloc(4);
let lastMemoryBytes = 0;
const runtime = new WorkerRuntime({
  write: (bytes) => channel.write(bytes),
  backlog: {
    isEmpty: () => channel.writableLength === 0,
    pulse() {
      try {
        writeSync(5, ".");
      } catch {
        // The pool is gone, and the channel is about to close.
      }
    },
  },
  noteTrace(value) {
    trace.writeUInt32BE(value);
    try {
      writeSync(4, trace);
    } catch {
      // Without a trace the pool finds a culprit by halving.
    }
  },
  memoryBytes() {
    try {
      lastMemoryBytes = process.memoryUsage.rss();
    } catch {
      // Reading it opens a file, which fails while model calls have taken every descriptor.
    }
    return lastMemoryBytes;
  },
});

collectSoonerWhileBusy();
channel.on("data", (chunk) => runtime.receive(chunk));
channel.on("error", () => {});
channel.on("close", () => runtime.exit());
