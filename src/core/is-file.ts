import { existsSync, statSync } from "node:fs";

/** Follows links. A path that cannot be reached is not a file. */
export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
