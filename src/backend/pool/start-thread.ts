import { MessageChannel, receiveMessageOnPort } from "node:worker_threads";
import { Piscina } from "piscina";
import { messageOf, textProperty } from "../../core/errors.js";
import type { HandleEvents, WorkerHandle } from "./worker-handle.js";

const ENTRY = new URL("../../../workers/thread-entry.cjs", import.meta.url).href;

/**
 * Starts a piscina pool of one thread, since a shared pool can neither send a request to a chosen thread nor end one.
 * Its only task hands over a port. A task for each request would keep the caller alive, and could not be cancelled.
 */
export function startThread(events: HandleEvents): WorkerHandle {
  const { port1: port, port2: threadPort } = new MessageChannel();
  const trace = new Uint32Array(new SharedArrayBuffer(4));
  const piscina = new Piscina({
    filename: ENTRY,
    // With no minimum, piscina leaves replacing a dead thread to us.
    minThreads: 0,
    maxThreads: 1,
    idleTimeout: Number.POSITIVE_INFINITY,
    // The default freezes an idle thread's timers.
    atomics: "disabled",
    recordTiming: false,
    execArgv: [],
  });
  const receive = (message: ArrayBuffer | string): void => {
    if (typeof message === "string") events.output(message);
    else events.data(Buffer.from(message));
  };
  port.on("message", receive).unref();

  let uncaught: { error: unknown } | undefined;
  const kill = (): void => void piscina.destroy();
  piscina.on("error", () => {});
  piscina.run({ port: threadPort, trace }, { transferList: [threadPort] }).catch(kill);
  const [thread] = piscina.threads;
  if (!thread) throw new Error("piscina started no thread.");
  thread.on("error", (error) => {
    uncaught = { error };
  });
  thread.once("exit", (code) => {
    // The messages that the thread sent just before its exit have not been delivered yet.
    for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) receive(next.message);
    port.close();
    kill();
    if (uncaught) events.output(`${textProperty(uncaught.error, "stack") ?? messageOf(uncaught.error)}\n`);
    events.exit(`exited with code ${code}`, Atomics.load(trace, 0));
  });

  return {
    pid: undefined,
    write: (bytes) => port.postMessage(bytes.buffer, [bytes.buffer]),
    end: () => port.postMessage(null),
    kill,
  };
}
