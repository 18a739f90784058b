// Each entry of the reply cache is a file. Its first line is a checksum of the key and the body, and the rest is the
// body. Reads and writes are synchronous, so that a worker has only one such file open, however many rollouts it runs.
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../records/identity.js";

function pathOf(dir: string, key: string): string {
  return join(dir, key.slice(0, 2), key.slice(2));
}

/** Returns undefined if the entry is missing, unreadable, partly written, altered, or was written for another key. */
export function readEntry(dir: string, key: string): string | undefined {
  try {
    const text = readFileSync(pathOf(dir, key), "utf8");
    const lineEnd = text.indexOf("\n");
    const checksum = text.slice(0, lineEnd);
    const body = text.slice(lineEnd + 1);
    return checksum === digest(key + body) ? body : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Each writer renames a temporary file of its own into place, so writers of one key need no lock.
 * The file is not synced to disk, because the checksum exposes an entry that a crash left incomplete.
 */
export function writeEntry(dir: string, key: string, body: string): void {
  const path = pathOf(dir, key);
  const temporary = `${path}.${randomUUID()}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(temporary, `${digest(key + body)}\n${body}`);
    renameSync(temporary, path);
  } catch (thrown) {
    rmSync(temporary, { force: true });
    throw thrown;
  }
}

export function removeEntry(dir: string, key: string): void {
  rmSync(pathOf(dir, key), { force: true });
}
