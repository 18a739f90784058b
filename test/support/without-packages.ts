import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { checkout } from "./program.js";
import { scratchDir } from "./scratch.js";

/** A copy of the build that cannot find these packages, or the packages of these scopes. */
export function buildWithout(...missing: string[]) {
  const dir = scratchDir();
  for (const name of ["dist", "package.json"]) cpSync(join(checkout, name), join(dir, name), { recursive: true });
  mkdirSync(join(dir, "node_modules"));
  for (const name of readdirSync(join(checkout, "node_modules")).filter((one) => !missing.includes(one))) {
    symlinkSync(join(checkout, "node_modules", name), join(dir, "node_modules", name));
  }
  return dir;
}
