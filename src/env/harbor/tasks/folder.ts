import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { RollpoolError } from "../../../core/errors.js";
import { IGNORE_FILE, type IgnoreRule, isIgnored, readIgnoreRules } from "./ignore.js";

const MAX_TEXT_BYTES = 8 * 2 ** 20;
const MAX_FILES = 100_000;

/** A file or an empty folder to copy into a sandbox. */
export interface TaskFile {
  /** Its path from the folder that is copied. */
  name: string;
  /** Its path on this machine. An empty folder has none. */
  source: string | undefined;
  isProgram: boolean;
}

/**
 * Reads a task's files by their paths from its folder. A task may be a stranger's, so a link that leads out of the
 * folder is refused. It could bring one of the caller's files into a prompt or a sandbox.
 */
export class TaskFolder {
  readonly #root: string;

  constructor(root: string) {
    this.#root = realpathSync(root);
  }

  has(name: string): boolean {
    return existsSync(join(this.#root, name));
  }

  pathOf(name: string): string {
    if (!this.has(name)) throw new RollpoolError("INVALID_TASK", `${name} is missing.`);
    const path = realpathSync(join(this.#root, name));
    if (`${path}${sep}`.startsWith(`${this.#root}${sep}`)) return path;
    throw new RollpoolError("INVALID_TASK", `${name} is a link that leads out of the task's folder.`);
  }

  readText(name: string): string {
    const path = this.pathOf(name);
    const entry = statSync(path);
    if (!entry.isFile() || entry.size > MAX_TEXT_BYTES) {
      throw new RollpoolError("INVALID_TASK", `${name} must be a file of at most ${MAX_TEXT_BYTES / 2 ** 20} MiB.`);
    }
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");
    } catch (thrown) {
      if (thrown instanceof TypeError) throw new RollpoolError("INVALID_TASK", `${name} is not UTF-8 text.`);
      throw thrown;
    }
  }

  /** Lists what is in a folder at any depth. As in Harbor, only tests and solutions have `.harborignore` files. */
  list(folder: string): TaskFile[] {
    const canIgnore = ["tests", "solution"].includes(posix.basename(folder));
    const files: TaskFile[] = [];
    const visit = (name: string, inherited: readonly IgnoreRule[], ancestors: readonly string[]): void => {
      const source = this.pathOf(posix.join(folder, name));
      const entry = statSync(source);
      if (isIgnored(inherited, name, entry.isDirectory())) return;
      if (files.length >= MAX_FILES) throw invalid(`${folder} has more than ${MAX_FILES} files.`);
      if (entry.isFile()) {
        files.push({ name, source, isProgram: (entry.mode & 0o100) !== 0 });
        return;
      }
      if (!entry.isDirectory()) throw invalid(`${posix.join(folder, name)} is neither a file nor a folder.`);
      if (ancestors.includes(source)) throw invalid(`${posix.join(folder, name)} is a link to a folder that holds it.`);
      const all = readdirSync(source).sort();
      const hasRules = canIgnore && all.includes(IGNORE_FILE);
      const own = hasRules ? readIgnoreRules(this.readText(posix.join(folder, name, IGNORE_FILE)), name) : [];
      if (all.length === 0 && name !== "") files.push({ name, source: undefined, isProgram: false });
      for (const child of all) {
        if (hasRules && child === IGNORE_FILE) continue;
        visit(posix.join(name, child), [...inherited, ...own], [...ancestors, source]);
      }
    };
    if (this.has(folder)) visit("", [], []);
    return files;
  }
}

function invalid(message: string): RollpoolError {
  return new RollpoolError("INVALID_TASK", message);
}
