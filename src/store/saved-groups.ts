import { closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { Stoppable } from "../core/file-lock.js";
import { hint, words } from "../core/wording.js";
import { type Metadata, metadataSchema } from "../records/metadata.js";
import type { StoredResult } from "../records/result.js";
import { groupWithImages } from "../records/shared-images.js";
import { refuseFeed } from "./feed/refuse.js";
import { METADATA, RESULTS, readAt, readRecord, unreadable } from "./files.js";
import { checkedLines } from "./load-run.js";
import { type Layout, placeOfResult } from "./results.js";
import { requireRunHeader } from "./resume.js";

export function requireFinished(dir: string): Metadata {
  const metadata = readRecord(join(dir, METADATA), metadataSchema);
  refuseFeed(dir, requireRunHeader(dir), "be rescored: its rewards are those that the trainer learnt from");
  if (!metadata) throw unreadable(dir, words`is not finished. ${hint("resume-first", "Resume it first")}.`);
  if (!existsSync(join(dir, RESULTS))) throw unreadable(dir, `has lost its ${RESULTS}.`);
  return metadata;
}

/** Which rollout a line of the results holds, and where that line is in the file. */
interface ResultLocation {
  group: number;
  index: number;
  offset: number;
  bytes: number;
  checksum: number;
}
const FIELDS_PER_LOCATION = 5;

/** Reads a finished run's groups in any order. Only the position of each result is held in memory. */
export class SavedGroups implements Layout {
  readonly groups: number;
  readonly #path: string;
  readonly #fd: number;
  readonly #sizes: Uint32Array;
  /** The last line of each group. With `#previousLines`, it links a group's lines from the last to the first. */
  readonly #lastLines: Uint32Array;
  /** The fields of each line's `ResultLocation`, one after another. */
  readonly #locations: Float64Array;
  /** For each line, the line before it in its group. */
  readonly #previousLines: Uint32Array;

  private constructor(dir: string, { num_examples, num_rollouts }: Metadata) {
    this.groups = num_examples;
    this.#path = join(dir, RESULTS);
    this.#sizes = new Uint32Array(num_examples);
    this.#lastLines = new Uint32Array(num_examples);
    this.#locations = new Float64Array(num_rollouts * FIELDS_PER_LOCATION);
    this.#previousLines = new Uint32Array(num_rollouts);
    this.#fd = openSync(this.#path, "r");
  }

  /** Reads and checks every line, so that a damaged run is refused before any of it is used. */
  static async open(dir: string, metadata: Metadata, abort: Stoppable): Promise<SavedGroups> {
    const saved = new SavedGroups(dir, metadata);
    try {
      let line = 0;
      for await (const { result, offset, bytes, number } of checkedLines(dir, metadata)) {
        abort.throwIfAborted();
        const place = placeOfResult(result, metadata.run_id);
        if (!place || saved.#sizes[place.group] !== place.index) {
          throw unreadable(saved.#path, `has a result out of its place on line ${number}. Run rollpool audit on it.`);
        }
        // `checkedLines` refuses a file with too many lines once it reaches the end.
        if (line === metadata.num_rollouts) continue;
        saved.#add(line, { ...place, offset, bytes: bytes.length, checksum: crc32(bytes) });
        line++;
      }
      if (saved.#sizes.includes(0)) throw unreadable(saved.#path, "lacks a group. Run rollpool audit on it.");
      return saved;
    } catch (thrown) {
      saved.close();
      throw thrown;
    }
  }

  #add(line: number, { group, index, offset, bytes, checksum }: ResultLocation): void {
    this.#locations.set([group, index, offset, bytes, checksum], line * FIELDS_PER_LOCATION);
    this.#previousLines[line] = this.#lastLines[group] ?? 0;
    this.#lastLines[group] = line;
    this.#sizes[group] = index + 1;
  }

  #locationOf(line: number): ResultLocation {
    const fields = this.#locations.subarray(line * FIELDS_PER_LOCATION, (line + 1) * FIELDS_PER_LOCATION);
    const [group = 0, index = 0, offset = 0, bytes = 0, checksum = 0] = fields;
    return { group, index, offset, bytes, checksum };
  }

  sizeOf(group: number): number {
    return this.#sizes[group] ?? 0;
  }

  *order(): Generator<readonly [group: number, index: number]> {
    for (let line = 0; line < this.#previousLines.length; line++) {
      const { group, index } = this.#locationOf(line);
      yield [group, index];
    }
  }

  read(group: number): StoredResult[] {
    const results: StoredResult[] = [];
    let line = this.#lastLines[group] ?? 0;
    while (results.length < this.sizeOf(group)) {
      const { offset, bytes, checksum } = this.#locationOf(line);
      const found = readAt(this.#fd, offset, bytes);
      if (crc32(found) !== checksum) throw unreadable(this.#path, "changed while it was being read.");
      results.push(JSON.parse(new TextDecoder().decode(found)));
      line = this.#previousLines[line] ?? 0;
    }
    return groupWithImages(results.reverse());
  }

  close(): void {
    closeSync(this.#fd);
  }
}
