import { chmod, copyFile, lstat, mkdir, readdir, readlink, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Files } from "./task.js";

/** Fills a new folder. `links` says what becomes of the symbolic links in a folder that is copied. */
export async function placeFiles(files: Files, target: string, links: "keep" | "follow"): Promise<void> {
  await mkdir(target);
  if (typeof files !== "string") {
    for (const [name, text] of Object.entries(files)) {
      await mkdir(dirname(join(target, name)), { recursive: true });
      await writeFile(join(target, name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
    }
    return;
  }
  for (const name of await readdir(files)) {
    const [from, to] = [join(files, name), join(target, name)];
    const entry = await (links === "keep" ? lstat(from) : stat(from));
    if (entry.isDirectory()) await placeFiles(from, to, links);
    else if (entry.isSymbolicLink()) await symlink(await readlink(from), to);
    else if (!entry.isFile()) throw new Error(`${from} is not a file, a folder or a link.`);
    else {
      await copyFile(from, to);
      // Tasks may be installed read-only.
      await chmod(to, (entry.mode & 0o777) | 0o600);
    }
  }
}
