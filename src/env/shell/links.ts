import { chmod, lstat, readdir, readlink, unlink } from "node:fs/promises";
import { SYSTEM_FOLDERS } from "../../sandbox/bubblewrap/program.js";

/**
 * Removes each link that could lead anywhere but to the workspace or a system folder. A link from `answer.txt` to the
 * verifier's own `expected.txt` would otherwise pass. `seenAs` is the workspace's path as commands see it.
 */
export async function removeOutwardLinks(workspace: string, seenAs: string): Promise<void> {
  const roots = [seenAs, ...SYSTEM_FOLDERS];
  // Paths are bytes, since a name need not be UTF-8.
  const visit = async (folder: Buffer, depth: number): Promise<void> => {
    const { mode } = await lstat(folder);
    await chmod(folder, mode | 0o700);
    for (const name of await readdir(folder, { encoding: "buffer" })) {
      const path = Buffer.concat([folder, Buffer.from("/"), name]);
      const entry = await lstat(path);
      if (entry.isDirectory()) await visit(path, depth + 1);
      else if (entry.isSymbolicLink() && !staysWithin(await readlink(path), depth, roots)) await unlink(path);
    }
    await chmod(folder, mode);
  };
  await visit(Buffer.from(workspace), 0);
}

/** A target may have `..` only at its start. After a name, which may itself be a link, `..` could lead anywhere. */
function staysWithin(target: string, depth: number, roots: readonly string[]): boolean {
  const parts = target.split("/").filter((part) => part !== "" && part !== ".");
  const climbs = parts.lastIndexOf("..") + 1;
  if (target.startsWith("/")) return climbs === 0 && roots.some((root) => `${target}/`.startsWith(`${root}/`));
  return climbs <= depth && parts.slice(0, climbs).every((part) => part === "..");
}
