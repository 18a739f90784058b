// Installs an agent's packages with this machine's own clients and settings. No package's install script is run.
import { existsSync } from "node:fs";
import { open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { findProgram } from "../../../sandbox/programs.js";
import { INSIDE } from "./agent.js";
import { runOnHost } from "./host-program.js";
import { writeLauncher } from "./runtimes.js";

const FIRST_LINE_BYTES = 4096;

export async function installNpm(root: string, packages: readonly string[]): Promise<void> {
  const flags = ["--ignore-scripts", "--install-links", "--no-audit", "--no-fund", "--no-update-notifier"];
  await runOnHost("npm", ["install", "--prefix", join(root, "npm"), "--global=false", ...flags, ...packages]);
  await addLaunchers(root, "npm/node_modules/.bin", "node", /^#!.*\bnode\b/);
}

export async function installPip(root: string, packages: readonly string[], interpreter: string): Promise<void> {
  const common = ["--quiet", "--only-binary", ":all:", "--target", join(root, "pip"), ...packages];
  const uv = findProgram("uv");
  // Both compile the modules, which a sandbox would otherwise do at every start, since it cannot write here.
  if (uv) await runOnHost(uv, ["pip", "install", "--compile-bytecode", "--python", interpreter, ...common]);
  else await runOnHost(interpreter, ["-I", "-m", "pip", "install", "--no-input", ...common]);
  await addLaunchers(root, "pip/bin", "python", /^#!/);
}

/** A script's first line names a runtime of this machine's, so its launcher names the copy. */
async function addLaunchers(root: string, folder: string, runtime: string, isScript: RegExp): Promise<void> {
  if (!existsSync(join(root, folder))) return;
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    if (entry.isDirectory() || !/^[\w.+-]+$/.test(entry.name)) continue;
    const program = `${INSIDE.install}/${folder}/${entry.name}`;
    const needsRuntime = isScript.test(await startOf(join(root, folder, entry.name)));
    await writeLauncher(root, entry.name, needsRuntime ? `${INSIDE.install}/bin/${runtime} ${program}` : program);
  }
}

async function startOf(path: string): Promise<string> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(FIRST_LINE_BYTES));
    return buffer.toString("utf8", 0, bytesRead);
  } finally {
    await file.close();
  }
}
