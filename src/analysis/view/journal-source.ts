import { join } from "node:path";
import { crc32 } from "node:zlib";
import { scanBlock } from "../../records/group-block.js";
import type { RunHeader } from "../../records/metadata.js";
import { type Summary, summarySchema } from "../../records/summary.js";
import { JOURNAL } from "../../store/files.js";
import { type Extent, entriesFrom } from "../../store/journal.js";
import { Tally } from "../../store/statistics/tally.js";
import { FileChanged, FileRolloutSource, parseLine } from "./file-source.js";
import { Column } from "./portable/columns.js";
import { RunFile } from "./run-file.js";

/** After a recount, the next one waits this many times as long as it took, so that recounts use little of the time. */
const RECOUNT_PAUSE_FACTOR = 10;

/** An unfinished run. Each reading goes on from the last whole entry of its journal. */
export class JournalRolloutSource extends FileRolloutSource {
  readonly orderedCount = undefined;
  readonly #header: RunHeader;
  /** For each group, these say where its latest block is in the file, and where its rollouts are in the columns. */
  readonly #blockOffsets = new Column(Float64Array);
  readonly #blockLengths = new Column(Uint32Array);
  readonly #firstPositions = new Column(Uint32Array);
  readonly #groupSizes = new Column(Uint32Array);
  #tally: Tally;
  #outdated = false;
  #recountAt = 0;
  #cursor = 0;
  #caughtUp = false;

  constructor(dir: string, header: RunHeader) {
    super(new RunFile(join(dir, JOURNAL)));
    this.#header = header;
    this.#tally = new Tally(header);
  }

  get share(): number {
    return this.#caughtUp ? 1 : this.#cursor / (this.file.size + 1);
  }

  get tally(): Tally {
    if (this.#outdated && this.#caughtUp && performance.now() >= this.#recountAt) this.#recount();
    return this.#tally;
  }

  protected readMore(): boolean {
    if (this.file.size < this.#cursor) throw new FileChanged(`${this.file.path} keeps changing.`);
    const before = this.#cursor;
    // The cursor moves only past whole entries, since the end may be half written, or be cut off by a resume.
    for (const entries of entriesFrom(this.file, before, this.#header.num_examples)) {
      for (const entry of entries) this.#addEntry(entry);
      if (entries.length > 0) break;
    }
    this.#caughtUp = this.#cursor === before;
    return !this.#caughtUp;
  }

  #addEntry({ group, offset, end }: Extent): void {
    const members = membersOf(this.file.read(offset, end - offset));
    this.#cursor = end;
    if (members.length === 0) return;
    const first = this.#firstPositions.at(group);
    const size = this.#groupSizes.at(group);
    for (let at = first; at < first + size; at++) this.columns.replaced.set(at, 1);
    if (size > 0) this.#outdated = true;
    else this.#tally.add(members.map(({ summary }) => summary));
    this.#blockOffsets.set(group, offset);
    this.#blockLengths.set(group, end - offset);
    this.#firstPositions.set(group, this.columns.length);
    this.#groupSizes.set(group, members.length);
    for (const { summary, start, line } of members) {
      this.add(summary, { offset: offset + start, bytes: line.length, crc32: crc32(line) });
    }
  }

  /** A tally cannot take a group back, so it is made again when a resume has replaced groups. */
  #recount(): void {
    const began = performance.now();
    const tally = new Tally(this.#header);
    for (let group = 0; group < this.#header.num_examples; group++) {
      if (this.#groupSizes.at(group) === 0) continue;
      const block = this.file.read(this.#blockOffsets.at(group), this.#blockLengths.at(group));
      tally.add(membersOf(block).map(({ summary }) => summary));
    }
    this.#tally = tally;
    this.#outdated = false;
    this.#recountAt = performance.now() + RECOUNT_PAUSE_FACTOR * (performance.now() - began);
  }
}

function membersOf(block: Buffer): { summary: Summary; start: number; line: Buffer }[] {
  return scanBlock(block, (summaryStart, start, end) => {
    const summary = summarySchema.safeParse(parseLine(block.subarray(summaryStart, start))).data;
    return summary ? [{ summary, start, line: block.subarray(start, end) }] : [];
  }).flat();
}
