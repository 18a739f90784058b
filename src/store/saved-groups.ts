import { closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { hint, words } from "../core/wording.js";
import { type Metadata, metadataSchema } from "../records/metadata.js";
import type { StoredResult } from "../records/result.js";
import { METADATA, RESULTS, readAt, readRecord, unreadable } from "./files.js";
import { checkedLines } from "./load-run.js";
import { type Layout, placeOfResult } from "./results.js";
import { requireRunHeader } from "./resume.js";

export function requireFinished(dir: string): Metadata {
  const metadata = readRecord(join(dir, METADATA), metadataSchema);
  requireRunHeader(dir);
  if (!metadata) throw unreadable(dir, words`is not finished. ${hint("resume-first", "Resume it first")}.`);
  if (!existsSync(join(dir, RESULTS))) throw unreadable(dir, `has lost its ${RESULTS}.`);
  return metadata;
}

interface Place {
  group: number;
  index: number;
  offset: number;
  bytes: number;
  checksum: number;
}
const FIELDS = 5;

/** A finished run's groups, in any order. It holds where each result is, and none of them. */
export class SavedGroups implements Layout {
  readonly groups: number;
  readonly #path: string;
  readonly #fd: number;
  readonly #sizes: Uint32Array;
  /** For each group, its last line; and for each line, a `Place`, and the line before it in its group. */
  readonly #lastLines: Uint32Array;
  readonly #places: Float64Array;
  readonly #previousLines: Uint32Array;

  private constructor(dir: string, { num_examples, num_rollouts }: Metadata) {
    this.groups = num_examples;
    this.#path = join(dir, RESULTS);
    this.#sizes = new Uint32Array(num_examples);
    this.#lastLines = new Uint32Array(num_examples);
    this.#places = new Float64Array(num_rollouts * FIELDS);
    this.#previousLines = new Uint32Array(num_rollouts);
    this.#fd = openSync(this.#path, "r");
  }

  /** Reads and checks every line, so that a damaged run is refused before any of it is used. */
  static async open(dir: string, metadata: Metadata, abort: { throwIfAborted(): void }): Promise<SavedGroups> {
    const saved = new SavedGroups(dir, metadata);
    try {
      let line = 0;
      for await (const { result, offset, bytes, number } of checkedLines(dir, metadata)) {
        abort.throwIfAborted();
        const place = placeOfResult(result, metadata.run_id);
        if (!place || saved.#sizes[place.group] !== place.index)
          throw unreadable(saved.#path, `has a result out of its place on line ${number}. Run rollpool audit on it.`);
        if (line < metadata.num_rollouts)
          saved.#add(line++, { ...place, offset, bytes: bytes.length, checksum: crc32(bytes) });
      }
      if (saved.#sizes.includes(0)) throw unreadable(saved.#path, "lacks a group. Run rollpool audit on it.");
      return saved;
    } catch (thrown) {
      saved.close();
      throw thrown;
    }
  }

  #add(line: number, { group, index, offset, bytes, checksum }: Place): void {
    this.#places.set([group, index, offset, bytes, checksum], line * FIELDS);
    this.#previousLines[line] = this.#lastLines[group] ?? 0;
    this.#lastLines[group] = line;
    this.#sizes[group] = index + 1;
  }

  #placeOf(line: number): Place {
    const [group = 0, index = 0, offset = 0, bytes = 0, checksum = 0] = this.#places.subarray(
      line * FIELDS,
      (line + 1) * FIELDS,
    );
    return { group, index, offset, bytes, checksum };
  }

  sizeOf(group: number): number {
    return this.#sizes[group] ?? 0;
  }

  *order(): Generator<readonly [group: number, index: number]> {
    for (let line = 0; line < this.#previousLines.length; line++) {
      const { group, index } = this.#placeOf(line);
      yield [group, index];
    }
  }

  read(group: number): StoredResult[] {
    const results: StoredResult[] = [];
    for (let line = this.#lastLines[group] ?? 0; results.length < this.sizeOf(group); ) {
      const { offset, bytes, checksum } = this.#placeOf(line);
      const found = readAt(this.#fd, offset, bytes);
      if (crc32(found) !== checksum) throw unreadable(this.#path, "changed while it was being read.");
      results.push(JSON.parse(new TextDecoder().decode(found)));
      line = this.#previousLines[line] ?? 0;
    }
    return results.reverse();
  }

  close(): void {
    closeSync(this.#fd);
  }
}
