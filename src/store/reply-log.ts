// The saved replies of a run's unfinished groups, as JSON lines that each add to one group's. A line that was only
// partly written is not JSON, and is skipped. The file is not synced, since losing it costs only model calls.
import { closeSync, openSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, textProperty } from "../core/errors.js";
import { tryParseJson } from "../core/json.js";
import type { UserNotice } from "../records/call.js";
import { digest } from "../records/identity.js";
import { ReplyStore } from "../records/reply-store.js";
import { type ReplyUpdate, replyUpdateSchema, type SavedReply } from "../records/saved-replies.js";
import { linesFrom, readableFile, SAVED_REPLIES, writeAll } from "./files.js";
import type { Journal } from "./journal.js";

/** The file is written afresh once it is this much more than twice as large as it needs to be. */
const SLACK_BYTES = 2 ** 22;
const ONLY_THE_OWNER = 0o600;

const lineSchema = replyUpdateSchema.extend({
  run_id: z.string(),
  group: z.int().nonnegative(),
  /**
   * A hash of what the journal held for the group when the line was written, or null. Once the journal holds
   * something else, the group has ended and its replies are counted there, so the line is void.
   */
  replaces: z.string().nullable(),
});
type Line = z.infer<typeof lineSchema>;

export interface LoggedRun {
  dir: string;
  runId: string;
  journal: Pick<Journal, "read">;
}

export interface ReplyLogOptions {
  maxBytes: number;
  /** Returns a reply's body without the caller's keys, or null if it cannot be kept. */
  clean(body: string): string | null;
  onNotice(notice: UserNotice): void;
}

/** Keeps a run's saved replies for its resume. No method throws: a file that cannot be written is a notice. */
export class ReplyLog {
  readonly #run: LoggedRun;
  readonly #options: ReplyLogOptions;
  readonly #path: string;
  readonly #store: ReplyStore<number>;
  /** Each unfinished group's `replaces`, so that a block is hashed once. */
  readonly #replaces = new Map<number, string | null>();
  /** The file is made for the first reply, which most runs of short rollouts never save. */
  #file: { fd: number; bytes: number; bytesAtStart: number } | "none" | "closed" = "none";
  #unwritten: string[] = [];

  constructor(run: LoggedRun, options: ReplyLogOptions) {
    this.#run = run;
    this.#options = options;
    this.#path = join(run.dir, SAVED_REPLIES);
    this.#store = new ReplyStore(options.maxBytes, options.onNotice);
    this.#warnOnFailure(() => {
      for (const line of liveLines(run)) this.#store.apply(line.group, line);
      if (this.#store.isEmpty) this.#removeFiles();
    });
  }

  /** Whether a resume would find any reply. */
  get isEmpty(): boolean {
    return this.#store.isEmpty;
  }

  entries(): Iterable<[number, readonly SavedReply[]]> {
    return this.#store.entries();
  }

  get(group: number): SavedReply[] | undefined {
    return this.#store.get(group);
  }

  /** The updates of one tick are written together. */
  add(group: number, { added, withdrawn }: ReplyUpdate): void {
    if (this.#file === "closed") return;
    const cleaned = added.map((reply) => ({ ...reply, body: reply.body && this.#options.clean(reply.body) }));
    const kept = this.#store.apply(group, { added: cleaned, withdrawn });
    if (this.#unwritten.length === 0) process.nextTick(() => this.#write());
    this.#unwritten.push(this.#encode(group, kept));
  }

  /** The group is in the journal now. */
  forget(group: number): void {
    this.#store.delete(group);
    this.#replaces.delete(group);
  }

  /** Leaves the file only if a resume could use it. */
  close(): void {
    if (this.#store.isEmpty) this.remove();
    this.#write();
    this.#closeFile();
  }

  remove(): void {
    this.#closeFile();
    try {
      this.#removeFiles();
    } catch {
      // What is left is void for any other run, and for each group of this one that has ended.
    }
  }

  #encode(group: number, update: ReplyUpdate): string {
    const replaces = this.#replaces.get(group) ?? hashOfBlock(this.#run, group);
    this.#replaces.set(group, replaces);
    const line: Line = { run_id: this.#run.runId, group, replaces, ...update };
    return `${JSON.stringify(line)}\n`;
  }

  #write(): void {
    const file = this.#file;
    const lines = this.#unwritten;
    this.#unwritten = [];
    if (file === "closed" || lines.length === 0) return;
    this.#warnOnFailure(() => {
      if (file === "none" || file.bytes > SLACK_BYTES + 2 * Math.max(this.#store.bytes, file.bytesAtStart)) {
        this.#writeAfresh();
        return;
      }
      const bytes = Buffer.concat(lines.map((line) => Buffer.from(line)));
      writeAll(file.fd, bytes, file.bytes);
      file.bytes += bytes.length;
    });
  }

  /** Replaces the file with one that has only the unfinished groups. */
  #writeAfresh(): void {
    const temporary = `${this.#path}.tmp`;
    this.#closeFile();
    rmSync(temporary, { force: true });
    const file = { fd: openSync(temporary, "wx", ONLY_THE_OWNER), bytes: 0, bytesAtStart: 0 };
    this.#file = file;
    for (const [group, replies] of this.#store.entries()) {
      const bytes = Buffer.from(this.#encode(group, { added: [...replies], withdrawn: [] }));
      writeAll(file.fd, bytes, file.bytes);
      file.bytes += bytes.length;
    }
    file.bytesAtStart = file.bytes;
    renameSync(temporary, this.#path);
  }

  /** The file is removed, because on a full disk the journal needs its space more. */
  #warnOnFailure(work: () => void): void {
    try {
      work();
    } catch (thrown) {
      this.remove();
      const why = textProperty(thrown, "code") ?? messageOf(thrown);
      const message = `Cannot use ${this.#path} (${why}). If the run is interrupted, its unfinished groups will pay for their model calls again.`;
      this.#options.onNotice({ code: "REPLIES_NOT_SAVED", message });
    }
  }

  #closeFile(): void {
    const file = this.#file;
    this.#file = "closed";
    try {
      if (typeof file === "object") closeSync(file.fd);
    } catch {
      // A network file system may report a failed write only now, and the descriptor is closed all the same.
    }
  }

  #removeFiles(): void {
    rmSync(this.#path, { force: true });
    rmSync(`${this.#path}.tmp`, { force: true });
  }
}

function hashOfBlock({ journal }: LoggedRun, group: number): string | null {
  const block = journal.read(group);
  return block ? digest(block) : null;
}

/** Yields the lines of the run's groups that have not ended since. A run may have no such file. */
export function* liveLines(run: LoggedRun): Generator<Line> {
  const path = join(run.dir, SAVED_REPLIES);
  const fd = openIfThere(path);
  if (fd === undefined) return;
  const blockHashes = new Map<number, string | null>();
  try {
    for (const lines of linesFrom(readableFile(path, fd), 0)) {
      for (const { bytes } of lines) {
        const line = lineSchema.safeParse(tryParseJson(bytes.toString())).data;
        if (line?.run_id !== run.runId) continue;
        if (!blockHashes.has(line.group)) blockHashes.set(line.group, hashOfBlock(run, line.group));
        if (line.replaces === blockHashes.get(line.group)) yield line;
      }
    }
  } finally {
    closeSync(fd);
  }
}

function openIfThere(path: string): number | undefined {
  try {
    return openSync(path, "r");
  } catch (thrown) {
    if (textProperty(thrown, "code") === "ENOENT") return undefined;
    throw thrown;
  }
}
