import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

export const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";

/** Looks only in the absolute folders of the PATH, since the working directory may hold a model's files. */
export function findProgram(name: string): string | undefined {
  return (process.env.PATH ?? SYSTEM_PATH)
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => isAbsolute(path) && existsSync(path));
}
