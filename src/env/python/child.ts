// Starts the interpreter, and makes sure that it ends with whatever started it.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { RollpoolError, textProperty } from "../../core/errors.js";
import { startReaper } from "../../core/reaper.js";
import { option, words } from "../../core/wording.js";

const ENTRY = fileURLToPath(new URL("../../../workers/python/main.py", import.meta.url));
/** This variable marks the process, and every process that inherits its variables. */
const PYTHON_TAG = "ROLLPOOL_PYTHON_PROCESS";
/** How long to wait for a dead process's pipes to close. A process that escaped may be holding them open. */
const DRAIN_MS = 500;
const TAIL_LENGTH = 3000;

export interface Child {
  /** Carries the messages. It does not keep the program alive. */
  channel: Socket;
  /** Resolves to how the process ended, once all that it started has ended too. */
  ended: Promise<string>;
  /** The end of what it has printed. */
  lastOutput(): string;
  signal(name: NodeJS.Signals): void;
}

export async function startChild(interpreter: string, statusDescriptor: number): Promise<Child> {
  const tag = randomUUID();
  const child = spawn(interpreter, ["-u", ENTRY], {
    stdio: ["ignore", "ignore", "pipe", "pipe", statusDescriptor],
    // A process group of its own shields it from a terminal's Ctrl-C, and lets one signal reach its children.
    detached: true,
    env: { ...variablesForPython(), [PYTHON_TAG]: tag },
  });
  const { pid } = child;
  const [, , output, channel] = child.stdio ?? [];
  if (pid === undefined || !(output instanceof Socket) || !(channel instanceof Socket)) {
    throw notStarted(interpreter, await new Promise((resolve) => child.once("error", resolve)));
  }
  const reap = startReaper(pid, PYTHON_TAG, tag);
  let tail = "";
  output.setEncoding("utf8").on("data", (text: string) => {
    tail = (tail + text).slice(-TAIL_LENGTH);
    process.stderr.write(text);
  });
  for (const pipe of [output, channel]) pipe.on("error", () => {}).unref();
  child.unref();

  const drained = new Promise((resolve) => child.once("close", resolve));
  const exited = new Promise<string>((resolve) => {
    child.once("exit", (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`));
  });
  const ended = exited.then(async (how) => {
    await Promise.race([Promise.all([reap(), drained]), sleep(DRAIN_MS, undefined, { ref: false })]);
    for (const pipe of [output, channel]) pipe.destroy();
    return how;
  });
  // A tail that was cut loses its first word, which may be part of a key that could then not be recognised.
  const lastOutput = (): string => (tail.length < TAIL_LENGTH ? tail : tail.replace(/^\S{1,1000}/, "")).trim();
  return { channel, ended, lastOutput, signal: (name) => void child.kill(name) };
}

function variablesForPython(): NodeJS.ProcessEnv {
  const { PYTHONHASHSEED = "" } = process.env;
  return {
    // Each worker would draw the same bars.
    HF_DATASETS_DISABLE_PROGRESS_BARS: "1",
    ...process.env,
    // The order of a set follows this seed, and rows must be the same in every process.
    PYTHONHASHSEED: /^\d+$/.test(PYTHONHASHSEED) ? PYTHONHASHSEED : "0",
  };
}

function notStarted(interpreter: string, error: unknown): RollpoolError {
  const code = textProperty(error, "code");
  const what =
    code === "ENOENT" ? `There is no Python at "${interpreter}"` : `"${interpreter}" cannot be run (${code})`;
  const install = process.platform === "darwin" ? "brew install python" : "apt install python3";
  return new RollpoolError(
    "MISSING_PACKAGE",
    words`${what}. Name an interpreter with ${option("python")}, or install one with: ${install}`,
  );
}
