import { crc32 } from "node:zlib";
import { type Json, tryParseJson } from "../../core/json.js";
import { isStoredResult, type StoredResult } from "../../records/result.js";
import { imageFinder, withImages } from "../../records/shared-images.js";
import type { Summary } from "../../records/summary.js";
import { unreadable } from "../../store/files.js";
import { Column as BreakdownColumn } from "../breakdown/column.js";
import { Column, Columns } from "./portable/columns.js";
import { type RolloutSource, TURN_MS } from "./portable/rollouts.js";
import { StillReading } from "./portable/shapes.js";
import type { RunFile } from "./run-file.js";

/** Thrown when a file no longer agrees with its index, or with what was read from it earlier. */
export class FileChanged extends Error {}

const decoder = new TextDecoder();

export function parseLine(bytes: Buffer): Json | undefined {
  return tryParseJson(decoder.decode(bytes));
}

export function isBlank(bytes: Buffer): boolean {
  return !/\S/.test(bytes.toString());
}

/** Rollouts that stay in their file. Only where each is, and what it is sorted by, is held in memory. */
export abstract class FileRolloutSource implements RolloutSource {
  readonly columns = new Columns();
  abstract readonly orderedCount: number | undefined;
  /** How much has been read, from 0 to 1. */
  abstract readonly share: number;
  protected readonly file: RunFile;
  readonly #offsets = new Column(Float64Array);
  readonly #lengths = new Column(Uint32Array);
  readonly #checksums = new Column(Uint32Array);

  constructor(file: RunFile) {
    this.file = file;
  }

  /** Adds the next few rollouts. Returns false at the end of the file. */
  protected abstract readMore(): boolean;

  protected add(summary: Summary, line: { offset: number; bytes: number; crc32: number }): void {
    const at = this.columns.add(summary);
    this.#offsets.set(at, line.offset);
    this.#lengths.set(at, line.bytes);
    this.#checksums.set(at, line.crc32);
  }

  /** Reads on until `enough` says so or the file ends. Returns false if the time ran out first. */
  advance(budgetMs: number, enough = (): boolean => false): boolean {
    const stopAt = performance.now() + budgetMs;
    while (!enough() && this.readMore()) {
      if (performance.now() > stopAt) return false;
    }
    return true;
  }

  load(enough?: () => boolean): void {
    if (!this.advance(TURN_MS, enough)) throw new StillReading(this.share);
  }

  read(position: number): StoredResult {
    const result: unknown = parseLine(this.#line(position));
    if (!isStoredResult(result)) {
      throw unreadable(this.file.path, `has no result at byte ${this.#offsets.at(position)}.`);
    }
    const shown = {
      ...result,
      trajectory: result.trajectory.map((step) => ({ ...step, tokens: null, logprobs: undefined })),
    };
    // A rollout whose image was lost with a damaged line can still be read.
    return withImages(shown, imageFinder(this.#groupUpTo(position))) ?? shown;
  }

  /** Yields the lines of a rollout's group from the first, which most often has its images, to its own. */
  *#groupUpTo(position: number): Generator<Json | undefined> {
    const { group, index } = this.columns;
    const positions = [position];
    for (let at = position - 1; at >= 0 && positions.length <= index.at(position); at--) {
      if (group.at(at) === group.at(position)) positions.push(at);
    }
    for (const at of positions.reverse()) yield parseLine(this.#line(at));
  }

  mayHold(position: number, words: readonly RegExp[]): boolean {
    const line = this.#line(position).toString();
    // Another program, or a model in a tool call's arguments, may have written letters as escapes.
    return words.every((word) => word.test(line)) || line.includes("\\u");
  }

  valueIn(result: StoredResult, column: string): string | null {
    return new BreakdownColumn(column).valueIn(result);
  }

  #line(position: number): Buffer {
    const line = this.file.read(this.#offsets.at(position), this.#lengths.at(position));
    if (crc32(line) !== this.#checksums.at(position)) throw new FileChanged(`${this.file.path} keeps changing.`);
    return line;
  }
}
