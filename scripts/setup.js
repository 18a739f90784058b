// Makes a checkout ready to run, doing only what is out of date. It uses nothing but Node, since it runs before
// anything is installed, and it keeps off stdout, which belongs to the command that follows.
//   --build    build from nothing, even if dist is up to date
//   --prepare  npm itself is installing or packing, so leave node_modules alone unless the compiler is missing
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build, COMPILER } from "./build.js";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function isInstalled() {
  return Object.entries(readJson("package-lock.json").packages).every(([folder, { version, optional }]) => {
    if (folder === "") return true;
    const packageFile = join(folder, "package.json");
    return existsSync(packageFile) ? readJson(packageFile).version === version : optional;
  });
}

function install() {
  console.error("Installing dependencies...");
  // The flags undo settings inherited from an outer npm. Without --ignore-scripts, `prepare` would start this again.
  const flags = "--include=dev --ignore-scripts --no-global --no-dry-run --no-audit --no-fund";
  // On Windows npm is a batch file, which only a shell can start.
  const { status, error } = spawnSync(`npm ci ${flags}`, { stdio: ["ignore", 2, 2], shell: true });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

const { values } = parseArgs({ options: { build: { type: "boolean" }, prepare: { type: "boolean" } } });
process.chdir(fileURLToPath(new URL("..", import.meta.url)));
if (values.prepare ? !existsSync(COMPILER) : !isInstalled()) install();
if (!build({ fromNothing: values.build })) process.exit(1);
for (const bin of Object.values(readJson("package.json").bin).filter(existsSync)) chmodSync(bin, 0o755);
