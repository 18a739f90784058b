import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export const checkout = fileURLToPath(new URL("../../", import.meta.url));

/** What a user's shell would have: nothing that npm or vitest added, and no model key. */
const plainEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      !/^(npm_(?!config_)|npm_config_local_prefix|VITEST|OPENAI_|NODE_PATH|GIT_(DIR|INDEX_FILE|WORK_TREE))/.test(name),
  ),
);

/** Runs a program to its end without blocking, so that servers in this process can answer it. */
export async function runProgram(cwd: string, [command = "", ...args]: string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn(command, args, {
    cwd,
    env: { ...plainEnv, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: 580_000,
  });
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status, stdout, stderr };
}

/** As `runProgram`, but any status other than 0 is an error that shows the output. */
export async function succeed(...given: Parameters<typeof runProgram>) {
  const result = await runProgram(...given);
  if (result.status === 0) return result;
  throw new Error(`${given[1].join(" ")}\nended with status ${result.status}:\n${result.stdout}${result.stderr}`);
}

export function writeFiles(dir: string, files: Record<string, string>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
}
