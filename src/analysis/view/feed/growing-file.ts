import type { z } from "zod";
import { linesFrom, unreadable } from "../../../store/files.js";
import { isBlank, parseLine } from "../file-source.js";
import { RunFile } from "../run-file.js";

/** Follows a file of JSON lines that a feed appends to. Lines past the saved length may yet be cut off, and are not read. */
export class GrowingFile {
  readonly #file: RunFile;
  readonly #savedBytes: () => number;
  #cursor = 0;
  #end = 0;
  #lines = 0;

  constructor(path: string, savedBytes: () => number) {
    this.#file = new RunFile(path);
    this.#savedBytes = savedBytes;
  }

  /** How much has been read, from 0 to 1. */
  get share(): number {
    return this.#cursor >= this.#end ? 1 : this.#cursor / this.#end;
  }

  /** Visits the next few records. Returns false if there are none. */
  readMore<T>(schema: z.ZodType<T>, visit: (record: T) => void): boolean {
    if (this.#cursor >= this.#end) this.#end = this.#savedBytes();
    if (this.#cursor >= this.#end) return false;
    const [lines] = linesFrom(this.#file, this.#cursor);
    if (!lines) throw unreadable(this.#file.path, `ends after line ${this.#lines}, and the feed saved more.`);
    for (const { bytes } of lines) {
      if (this.#cursor >= this.#end) break;
      const record = schema.safeParse(parseLine(bytes)).data;
      if (record !== undefined) visit(record);
      else if (!isBlank(bytes)) throw unreadable(this.#file.path, `is damaged on line ${this.#lines + 1}.`);
      this.#cursor += bytes.length;
      this.#lines++;
    }
    return true;
  }
}
