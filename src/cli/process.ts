// How the command's process ends.
import { constants } from "node:os";
import type { StrayErrors, Uncaught } from "../rollout/strays/stray-errors.js";
import { flush, log, showStatus } from "./terminal.js";
import { UsageError } from "./usage-error.js";
import { wordMessage } from "./word-message.js";

export type Interruption = { signal: NodeJS.Signals } | { uncaught: unknown };

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

let exiting = false;
let lostOutput = false;
let isSurvived = (_uncaught: Uncaught): boolean => false;
let lastWords = (): void => {};
let onUncaught = (uncaught: unknown): void => {
  printFailure(uncaught);
  exitNow(2);
};

export function statusOf(interruption: Interruption): number {
  return "signal" in interruption ? 128 + constants.signals[interruption.signal] : 2;
}

export function printFailure(error: unknown): void {
  const expected = error instanceof UsageError || Symbol.for("rollpool.error") in Object(error);
  log(`error: ${error instanceof Error ? (expected ? wordMessage(error) : error.stack) : String(error)}`);
}

/** Status 0 and 1 mean that the work was done, so nothing but `exit` may end the process with them. */
export function guardProcess(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // A reader that left early, such as `head`, has what it wanted.
    if (error.code === "EPIPE" || lostOutput) return;
    lostOutput = true;
    log(`error: Cannot write to stdout: ${error.message}.`);
  });
  process.on("uncaughtException", (error) => {
    if (!exiting && !isSurvived({ thrown: error })) onUncaught(error);
  });
  process.on("exit", () => {
    if (exiting) return;
    showStatus("");
    log("error: The environment ended the process, or waits for something that cannot happen. A pool contains that.");
    lastWords();
    process.exitCode = 2;
  });
}

/** For an environment that runs in this process: what it leaves uncaught is reported, and the command goes on. */
export function surviveStrays(strays: StrayErrors): void {
  isSurvived = (uncaught) => strays.report(uncaught);
  process.on("unhandledRejection", (thrown, promise) => {
    if (!exiting && !isSurvived({ thrown, promise })) onUncaught(thrown);
  });
}

/**
 * Hands the first signal or uncaught exception to `stop`, and exits at once on a signal after that.
 * `ifCutShort` says what must still be said when the process ends before the command does.
 */
export function onInterruption(stop: (interruption: Interruption) => void, ifCutShort = (): void => {}): void {
  let stopping = false;
  const interrupt = (interruption: Interruption): void => {
    if (!stopping) {
      stopping = true;
      stop(interruption);
    } else if ("signal" in interruption) exitNow(statusOf(interruption));
  };
  lastWords = ifCutShort;
  onUncaught = (uncaught) => interrupt({ uncaught });
  for (const signal of SIGNALS)
    process.on(signal, () => (exiting ? exitNow(statusOf({ signal })) : interrupt({ signal })));
}

function exitNow(status: number): never {
  exiting = true;
  showStatus("");
  lastWords();
  process.exit(status);
}

/** Does not wait for timers or sockets that an environment left open, but does wait for a slow reader. */
export async function exit(status: number): Promise<never> {
  exiting = true;
  await flush();
  // A stream reports a failed write a turn after its callback.
  await new Promise(setImmediate);
  process.exit(lostOutput ? 2 : status);
}
