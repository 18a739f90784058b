// The hash of a task's folder. Rows, runs and manifests store it, so the same folder must always give the same hash.
import { createHash } from "node:crypto";
import { closeSync, lstatSync, openSync, readdirSync, readlinkSync, readSync, realpathSync, statSync } from "node:fs";
import { DIGEST_LENGTH } from "../records/identity.js";

export interface FolderHashOptions {
  /** Whether a link counts as the text of its target, or as what it leads to. Default `"keep"`. */
  links?: "keep" | "follow";
  /** Names to leave out at any depth. Default: only `.git`, which differs between clones. */
  ignore?: readonly string[];
}

const CHUNK_BYTES = 2 ** 16;
const SLASH = Buffer.from("/");

/**
 * Covers the relative name and the content of each file, whether its owner may execute it, and each link.
 * That is what git keeps, so times, owners, other permissions and empty folders do not count.
 */
export function hashFolder(folder: string, { links = "keep", ignore = [".git"] }: FolderHashOptions = {}): string {
  const hash = createHash("sha256");
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  const add = (kind: string, name: Buffer, content: string | Buffer): void => {
    hash.update(`${kind}\0`).update(name).update("\0").update(content).update("\0");
  };
  // Paths are bytes, since a name need not be UTF-8, and bytes sort alike in every locale.
  const visit = (path: Buffer, prefix: Buffer, ancestors: readonly string[]): void => {
    const inside = [...ancestors, realpathSync.native(path, "latin1")];
    for (const own of readdirSync(path, { encoding: "buffer" }).sort(Buffer.compare)) {
      if (ignore.includes(own.toString())) continue;
      const child = Buffer.concat([path, SLASH, own]);
      const name = Buffer.concat([prefix, own]);
      const entry = links === "follow" && canFollow(child, inside) ? statSync(child) : lstatSync(child);
      if (entry.isDirectory()) visit(child, Buffer.concat([name, SLASH]), inside);
      else if (entry.isSymbolicLink()) add("link", name, readlinkSync(child, "buffer"));
      else if (entry.isFile()) add(entry.mode & 0o100 ? "program" : "file", name, hashFile(child, chunk));
      // A pipe or a device is never opened, since reading it might not end.
      else add("special", name, "");
    }
  };
  visit(Buffer.from(folder), Buffer.alloc(0), []);
  return hash.digest("hex").slice(0, DIGEST_LENGTH);
}

/** A link that leads nowhere, or back to a folder that holds it, counts as its text. */
function canFollow(path: Buffer, ancestors: readonly string[]): boolean {
  try {
    return !ancestors.includes(realpathSync.native(path, "latin1"));
  } catch {
    return false;
  }
}

function hashFile(path: Buffer, chunk: Buffer): string {
  const hash = createHash("sha256");
  const file = openSync(path, "r");
  try {
    for (let length = readSync(file, chunk); length > 0; length = readSync(file, chunk)) {
      hash.update(chunk.subarray(0, length));
    }
  } finally {
    closeSync(file);
  }
  return hash.digest("hex");
}
