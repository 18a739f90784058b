import { chmod, copyFile, lstat, mkdir, readdir, readlink, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Files } from "./task.js";

/** Fills a new folder. `links` says what becomes of the symbolic links in a folder that is copied. */
export async function placeFiles(files: Files, target: string, links: "keep" | "follow"): Promise<void> {
  await mkdir(target);
  if (typeof files === "string") await copyEntries(files, target, links);
  else await writeTexts(files, target);
}

async function writeTexts(texts: Record<string, string>, target: string): Promise<void> {
  for (const [name, text] of Object.entries(texts)) {
    const path = join(target, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
}

async function copyEntries(folder: string, target: string, links: "keep" | "follow"): Promise<void> {
  for (const name of await readdir(folder)) {
    const from = join(folder, name);
    const to = join(target, name);
    const entry = await (links === "keep" ? lstat(from) : stat(from));
    if (entry.isDirectory()) {
      await placeFiles(from, to, links);
    } else if (entry.isSymbolicLink()) {
      await symlink(await readlink(from), to);
    } else if (entry.isFile()) {
      await copyFile(from, to);
      // Tasks may be installed read-only, but their copies must be writable.
      await chmod(to, (entry.mode & 0o777) | 0o600);
    } else {
      throw new Error(`${from} is not a file, a folder or a link.`);
    }
  }
}
