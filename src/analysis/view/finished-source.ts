import { existsSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { isStoredResult } from "../../records/result.js";
import { summarise } from "../../records/summary.js";
import { INDEX, type Line, linesFrom, RESULTS } from "../../store/files.js";
import { indexEntrySchema } from "../../store/results.js";
import { FileChanged, FileRolloutSource, isBlank, parseLine } from "./file-source.js";
import { RunFile } from "./run-file.js";

/** A finished run, listed from its index, or from the results themselves. It reads only as far as it is asked to. */
export class FinishedRolloutSource extends FileRolloutSource {
  /** How many lines of the results file are not results. */
  damaged = 0;
  /** Whether the run was kept with its index and without its results, as a baseline may be. It then lists nothing. */
  readonly hasOnlyIndex: boolean;
  readonly #index: RunFile | undefined;
  readonly #expected: number;
  #cursor = 0;
  /** The end of the last result that the index named. */
  #indexedEnd = 0;
  #ended = false;

  constructor(dir: string, expected: number, useIndex: boolean, mayLackResults = false) {
    super(new RunFile(join(dir, RESULTS)));
    this.#index = useIndex ? new RunFile(join(dir, INDEX)) : undefined;
    this.#expected = expected;
    this.hasOnlyIndex = mayLackResults && useIndex && !existsSync(join(dir, RESULTS));
    this.#ended = this.hasOnlyIndex;
  }

  get orderedCount(): number {
    return this.#ended ? this.columns.length : Math.max(this.#expected, this.columns.length);
  }

  get share(): number {
    return this.columns.length / Math.max(1, this.orderedCount);
  }

  protected readMore(): boolean {
    if (this.#ended) return false;
    const size = this.file.size;
    const [lines = []] = linesFrom(this.#index ?? this.file, this.#cursor);
    for (const line of lines) {
      if (this.#index) this.#addEntry(line, size);
      else this.#addResult(line);
      this.#cursor += line.bytes.length;
    }
    if (lines.length > 0) return true;
    if (this.#index && this.#indexedEnd !== size) throw new FileChanged();
    this.#ended = true;
    return false;
  }

  #addEntry({ bytes }: Line, size: number): void {
    const entry = indexEntrySchema.safeParse(parseLine(bytes)).data;
    if (!entry && isBlank(bytes)) return;
    if (entry?.offset !== this.#indexedEnd) throw new FileChanged();
    const isValidLength = entry.bytes === entry.bytes >>> 0;
    if (!isValidLength || entry.offset + entry.bytes > size) throw new FileChanged();
    this.#indexedEnd += entry.bytes;
    this.add(entry, entry);
  }

  #addResult({ offset, bytes }: Line): void {
    const result = parseLine(bytes);
    if (isStoredResult(result)) this.add(summarise(result), { offset, bytes: bytes.length, crc32: crc32(bytes) });
    else if (!isBlank(bytes)) this.damaged++;
  }
}
