import { type Dirent, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { METADATA, RESULTS, RUN_HEADER } from "../../store/files.js";

export const MAX_FOLDERS = 20_000;

function entriesOf(dir: string): Dirent[] {
  try {
    return readdirSync(dir, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Maps each run's name to its folder, nearest first. It follows no link, and skips hidden folders and node_modules. */
export function findRuns(root: string): { dirs: Map<string, string>; complete: boolean } {
  const dirs = new Map<string, string>();
  const queue = [{ dir: root, name: "" }];
  let complete = true;
  for (const { dir, name } of queue) {
    const entries = entriesOf(dir);
    const has = (file: string): boolean => entries.some((entry) => entry.name === file);
    if (has(RUN_HEADER) || (has(METADATA) && has(RESULTS))) {
      const own = name || basename(root);
      dirs.set(dirs.has(own) ? `./${own}` : own, dir);
    }
    for (const entry of entries) {
      if (!entry.isDirectory() || entry.name.startsWith(".") || entry.name === "node_modules") continue;
      if (queue.length === MAX_FOLDERS) complete = false;
      else queue.push({ dir: join(dir, entry.name), name: name ? `${name}/${entry.name}` : entry.name });
    }
  }
  return { dirs, complete };
}
