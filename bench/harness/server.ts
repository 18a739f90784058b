import { fork } from "node:child_process";
import { once } from "node:events";
import type { Script } from "./job.js";

/** The server's counters at one moment. */
export interface Sample {
  /** Milliseconds since 1970. */
  at: number;
  received: number;
  answered: number;
  /** The time that it has held calls for, summed over calls. */
  busyMs: number;
}
export type ServerMessage = { port: number } | { mark: Sample } | { received: number };

export interface Server {
  baseUrl: string;
  /** How many calls it has received so far. */
  received(): Promise<number>;
  stop(): Promise<void>;
}

/** `onMark` is told when the server receives the call with each number in `marks`. */
export async function startServer(
  script: Script,
  marks: number[] = [],
  onMark?: (sample: Sample) => void,
): Promise<Server> {
  const child = fork(new URL("../programs/model-server.js", import.meta.url), [JSON.stringify({ script, marks })]);
  const exited = once(child, "exit");
  const awaitingCount: ((received: number) => void)[] = [];
  const port = await new Promise<number>((resolve, reject) => {
    child.on("message", (message: ServerMessage) => {
      if ("port" in message) resolve(message.port);
      else if ("mark" in message) onMark?.(message.mark);
      else awaitingCount.shift()?.(message.received);
    });
    exited.then(() => reject(new Error("The model server did not start.")));
  });
  return {
    baseUrl: `http://127.0.0.1:${port}/v1`,
    received() {
      child.send("count");
      return new Promise((resolve) => awaitingCount.push(resolve));
    },
    async stop() {
      child.kill();
      await exited;
    },
  };
}
