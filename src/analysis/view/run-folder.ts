import { existsSync, lstatSync, realpathSync } from "node:fs";
import { dirname, join, posix, relative, resolve } from "node:path";
import { messageOf } from "../../core/errors.js";
import { BATCHES, DISCARDED, FEED_POSITION, INDEX, JOURNAL, METADATA, RESULTS, RUN_HEADER } from "../../store/files.js";
import { MATRIX } from "../../store/matrix.js";
import { count } from "../report/text.js";
import { findRuns, MAX_FOLDERS } from "./find-runs.js";
import { TURN_MS } from "./portable/rollouts.js";
import { Refusal, type RunList, type RunView } from "./portable/shapes.js";
import { listed, RunReader } from "./run-reader.js";
import { mergesOf } from "./shards.js";

/** Past this many rows in memory, the runs that were looked at longest ago are forgotten. */
const MAX_ROWS_HELD = 3_000_000;

/** The runs under one folder. A name from a request is only ever looked up, and never made into a path. */
export class RunFolder {
  readonly #root: string;
  #dirs = new Map<string, string>();
  /** The readers are kept in the order of their last use. */
  readonly #readers = new Map<string, RunReader>();

  constructor(root: string) {
    this.#root = resolve(root);
  }

  async list(): Promise<RunList> {
    const { dirs, complete } = findRuns(this.#root);
    this.#dirs = dirs;
    for (const name of this.#readers.keys()) if (!dirs.has(name)) this.#readers.delete(name);
    const notices = complete ? [] : [`Only ${count(MAX_FOLDERS)} folders were searched. View a smaller one.`];
    const list: RunList = { folder: this.#root, runs: [], unreadable: [], notices };
    const views: RunView[] = [];
    const stopAt = performance.now() + TURN_MS;
    for (const name of dirs.keys()) {
      try {
        views.push(await this.#reader(name).view(stopAt - performance.now()));
      } catch (thrown) {
        list.unreadable.push({ name, problem: messageOf(thrown) });
      }
    }
    this.#dropOldReaders();
    const merges = mergesOf(views);
    list.runs = views.map((view) => ({
      ...listed(view),
      merged_into: merges.get(view.name) ?? null,
      matrix: this.#matrixOf(view.name),
    }));
    list.runs.sort((a, b) => b.created_at.localeCompare(a.created_at));
    return list;
  }

  open(name: string | null): RunReader {
    if (!this.#dirs.has(name ?? "")) this.#dirs = findRuns(this.#root).dirs;
    const reader = this.#reader(name ?? "");
    this.#dropOldReaders();
    return reader;
  }

  #matrixOf(name: string): string | null {
    const dir = this.#dirs.get(name) ?? this.#root;
    if (dir === this.#root || !existsSync(join(dirname(dir), MATRIX))) return null;
    return posix.dirname(name);
  }

  #reader(name: string): RunReader {
    const dir = this.#dirs.get(name);
    if (dir === undefined || !existsSync(dir)) throw new Refusal(404, `There is no run "${name}" in ${this.#root}.`);
    this.#checkInside(name, dir);
    const known = this.#readers.get(name);
    const reader = known?.dir === dir ? known : new RunReader(name, dir);
    this.#readers.delete(name);
    this.#readers.set(name, reader);
    return reader;
  }

  /** This is checked at every request, since a link may have taken the place of a file or a folder. */
  #checkInside(name: string, dir: string): void {
    if (realpathSync(dir) !== join(realpathSync(this.#root), relative(this.#root, dir))) {
      throw new Refusal(403, `${name} is behind a link, and links are not followed.`);
    }
    for (const file of [RUN_HEADER, METADATA, RESULTS, INDEX, JOURNAL, BATCHES, DISCARDED, FEED_POSITION]) {
      if (lstatSync(join(dir, file), { throwIfNoEntry: false })?.isFile() === false) {
        throw new Refusal(403, `${name}/${file} is not a plain file, and links are not followed. Copy it there.`);
      }
    }
  }

  #dropOldReaders(): void {
    let held = [...this.#readers.values()].reduce((sum, reader) => sum + reader.rowsHeld, 0);
    for (const [name, reader] of [...this.#readers].slice(0, -1)) {
      if (held <= MAX_ROWS_HELD) return;
      held -= reader.rowsHeld;
      this.#readers.delete(name);
    }
  }
}
