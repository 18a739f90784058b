import { MessageChannel, receiveMessageOnPort } from "node:worker_threads";
import { Piscina } from "piscina";
import { messageOf, textProperty } from "../../core/errors.js";
import type { Link, LinkEvents } from "./link.js";

const ENTRY = new URL("../../../workers/thread.js", import.meta.url).href;

/**
 * One piscina pool of one thread, since a shared pool can neither pin a request nor end one thread. Its only task
 * hands over a port: a task for each request would keep the caller alive, and could not be cancelled by message.
 */
export function startThread(events: LinkEvents): Link {
  const { port1: port, port2: theirs } = new MessageChannel();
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
  const receive = (message: ArrayBuffer | string): void =>
    typeof message === "string" ? events.output(message) : events.data(Buffer.from(message));
  port.on("message", receive).unref();

  let uncaught: { error: unknown } | undefined;
  const kill = (): void => void piscina.destroy();
  piscina.on("error", () => {});
  piscina.run({ port: theirs, trace }, { transferList: [theirs] }).catch(kill);
  const [thread] = piscina.threads;
  if (!thread) throw new Error("piscina started no thread.");
  thread.on("error", (error) => {
    uncaught = { error };
  });
  thread.once("exit", (code) => {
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
