import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { PoolOptions, RolloutResult } from "rollpool";
import { expect, onTestFinished } from "vitest";
import type { PoolEvents } from "../../dist/src/backend/pool/events.js";
import { loadPool } from "../support/backends.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";

export const UNRULY = fixture("pool/unruly.mjs");
export const baseline = { model: "baseline" };

export const healthy = (count: number) => new Array<string>(count).fill("ok");
export const input = (answer: string, question = answer) => ({ question, answer });
export const codes = (rollouts: RolloutResult[]) => rollouts.map(({ error }) => error?.code ?? null);
export const until = <T>(read: () => T) => expect.poll(read, { timeout: 60_000, interval: 10 });

export function files() {
  const dir = scratchDir();
  const paths = { log: join(dir, "log"), control: join(dir, "control"), trigger: join(dir, "trigger") };
  const logged = (start: string) =>
    (existsSync(paths.log) ? readFileSync(paths.log, "utf8") : "").split("\n").filter((line) => line.startsWith(start));
  return { paths, logged };
}

/** A pool over the unruly environment, with its events recorded. */
export async function loadUnruly(args: object, options: PoolOptions) {
  const { paths, logged } = files();
  const env = await loadPool(UNRULY, { ...paths, ...args }, options);
  const exits: PoolEvents["workerExit"][] = [];
  const output: string[] = [];
  env.on("workerExit", (exit) => exits.push(exit)).on("output", ({ text }) => output.push(text));
  return { env, exits, logged, printed: () => output.join(""), ...paths };
}

/** A model that holds back its replies, or those that `held` picks, until `open` is called. */
export async function startGatedModel(held: (last: string) => boolean = () => true) {
  let open = () => {};
  const gate = new Promise<void>((resolve) => (open = resolve));
  const model = await startModel(({ last }) => (held(last) ? gate.then(() => last) : last));
  return { ...model, open };
}

/** A zombie has ended; a container's first process may never collect it. */
export function isRunning(pid: number) {
  if (process.platform !== "linux") {
    return /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", `${pid}`]).stdout.toString());
  }
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export const pidsIn = (text: string) => [...text.matchAll(/^pid (\d+)$/gm)].map(([, pid]) => Number(pid));

/** Evaluates in a process of its own. */
export function startCaller(plan: { args: object; pool: PoolOptions; call: object }, flags: string[] = []) {
  const child = spawn(process.execPath, [...flags, fixture("pool/caller.mjs"), JSON.stringify(plan)], {
    stdio: ["ignore", "pipe", "inherit"],
    cwd: scratchDir(),
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let text = "";
  child.stdout.on("data", (chunk) => (text += chunk));
  const closed = once(child, "close");
  const result = () => closed.then(() => JSON.parse(/^outcome (.*)$/m.exec(text)?.[1] ?? "null"));
  return { child, printed: () => text, result };
}
