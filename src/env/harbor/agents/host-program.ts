import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { startReaper } from "../../../core/reaper.js";
import { redactUrls } from "../../../core/redact.js";
import { Output } from "../../../sandbox/output.js";

const TIMEOUT_MS = 1_200_000;
const MAX_OUTPUT_BYTES = 2 ** 20;
const MAX_QUOTED_LENGTH = 2000;
const TAG_VARIABLE = "ROLLPOOL_INSTALL";

/** Runs a step of an installation on this machine, and resolves to its standard output. It ends if the caller does. */
export async function runOnHost(program: string, args: readonly string[]): Promise<string> {
  const tag = randomUUID();
  const env = { ...process.env, [TAG_VARIABLE]: tag };
  const child = spawn(program, args, { env, detached: true, stdio: ["ignore", "pipe", "pipe"], timeout: TIMEOUT_MS });
  const reap = child.pid === undefined ? undefined : startReaper(child.pid, TAG_VARIABLE, tag);
  child.on("exit", () => reap?.());
  const stdout = new Output(MAX_OUTPUT_BYTES);
  const stderr = new Output(MAX_OUTPUT_BYTES);
  child.stdout.on("data", (chunk: Buffer) => stdout.add(chunk));
  child.stderr.on("data", (chunk: Buffer) => stderr.add(chunk));
  const status = await new Promise<number | null>((resolve, reject) => {
    child.on("close", resolve);
    child.on("error", (cause) => reject(new Error(`it needs ${program}, which did not start (${cause.message})`)));
  });
  if (status === 0) return stdout.text();
  const end = child.killed ? `took over ${TIMEOUT_MS / 60_000} minutes` : "failed";
  const words = redactUrls(stderr.text().trim() || stdout.text().trim());
  throw new Error(`${basename(program)} ${end}:\n${words.slice(-MAX_QUOTED_LENGTH)}`);
}
