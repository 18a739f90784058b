import { preview } from "../core/validation.js";
import type { RunHeader } from "../records/metadata.js";
import type { StoredResult } from "../records/result.js";
import type { Summary } from "../records/summary.js";
import { actorsIn, advantages } from "../scoring/rubric/advantages.js";
import { isClose, type Problems } from "./audit-problems.js";
import { RESULTS } from "./files.js";
import { placeOfResult, readResults } from "./results.js";
import { Tally } from "./statistics/tally.js";

interface Member {
  summary: Summary;
  advantage: number | null;
  actors: StoredResult["actors"];
  line: number;
}

interface Position {
  row: number;
  group: number;
  index: number;
}

/** Checks ids, order and whole groups, and counts each group once its last result has been read. */
export class GroupAudit {
  readonly #header: RunHeader;
  readonly #problems: Problems;
  readonly #sizeOf: (group: number) => number;
  readonly #tally: Tally;
  readonly #open = new Map<number, Map<number, Member>>();
  readonly #closed: Uint8Array;
  #previous: Position = { row: -1, group: -1, index: -1 };

  private constructor(header: RunHeader, problems: Problems, sizeOf: (group: number) => number) {
    this.#header = header;
    this.#problems = problems;
    this.#sizeOf = sizeOf;
    this.#tally = new Tally(header);
    this.#closed = new Uint8Array(header.num_examples);
  }

  static async open(dir: string, header: RunHeader, problems: Problems, limit?: number): Promise<GroupAudit> {
    const size = header.rollouts_per_example;
    if (size !== null) return new GroupAudit(header, problems, () => size);
    // The header has no sizes for groups that differ in size, so a first pass finds where each group ends.
    const sizes = new Uint32Array(header.num_examples);
    for await (const { result } of readResults(dir, false, limit)) {
      const place = result && placeOfResult(result, header.run_id);
      if (place) sizes[place.group] = Math.max(sizes[place.group] ?? 0, place.index + 1);
    }
    return new GroupAudit(header, problems, (group) => sizes[group] ?? 0);
  }

  add(result: StoredResult, summary: Summary, line: number): void {
    const report = (what: string): void => this.#problems.ofLine(RESULTS, line, what);
    const place = placeOfResult(result, this.#header.run_id);
    if (!place || place.group >= this.#closed.length || place.index >= this.#sizeOf(place.group)) {
      report(`has the id ${preview(result.id)}, which does not fit this run, its group_id or its rollout_index`);
      return;
    }
    const { group, index } = place;
    const members = this.#open.get(group) ?? new Map<number, Member>();
    if (this.#closed[group] || members.has(index)) {
      report(`repeats the id ${preview(result.id)}`);
      return;
    }
    // A feed takes its rows in any order, and saves its groups in the order of their numbers.
    const row = this.#header.method === "batches" ? group : result.row;
    this.#checkOrder({ row, group, index }, members.size, report);
    members.set(index, { summary, advantage: result.advantage, actors: result.actors, line });
    this.#open.set(group, members);
    if (members.size === this.#sizeOf(group)) this.#checkAdvantages(this.#close(group, members));
  }

  /** A result must be the next rollout of the same row, or else start the next row as its group's next member. */
  #checkOrder(position: Position, membersSeen: number, report: (what: string) => void): void {
    const { row, group, index } = position;
    const before = this.#previous;
    this.#previous = position;
    const continuesRow = row === before.row && group === before.group && index === before.index + 1;
    const startsRow = row === before.row + 1 && index === membersSeen;
    if (!continuesRow && !startsRow) {
      const where = before.row < 0 ? "comes first" : `follows row ${before.row}, rollout ${before.index}`;
      report(`is out of order: row ${row}, rollout ${index} ${where}`);
    } else if (this.#header.method === "evaluate" && row !== group) {
      report(`has row ${row} in group ${group}`);
    }
  }

  /** Reports the groups that never became whole, and gives the statistics of all that was read. */
  finish(): Tally {
    for (const [group, closed] of this.#closed.entries()) {
      if (closed) continue;
      const members = this.#open.get(group);
      const has = members ? `only ${members.size} of the ${this.#sizeOf(group)} results` : "no result";
      this.#problems.ofLine(RESULTS, undefined, `has ${has} of group ${group}`);
      if (members) this.#close(group, members);
    }
    return this.#tally;
  }

  #close(group: number, members: ReadonlyMap<number, Member>): Member[] {
    const inOrder = [...members].sort(([a], [b]) => a - b).map(([, member]) => member);
    this.#open.delete(group);
    this.#closed[group] = 1;
    this.#tally.add(inOrder.map(({ summary }) => summary));
    return inOrder;
  }

  #checkAdvantages(members: readonly Member[]): void {
    this.#checkRivals(
      members.map(({ summary, advantage, line }) => ({ reward: summary.reward, advantage, line })),
      "",
    );
    for (const name of actorsIn(members)) {
      const rivals = members.flatMap(({ actors, line }) => (actors?.[name] ? { ...actors[name], line } : []));
      this.#checkRivals(rivals, ` for the actor ${preview(name)}`);
    }
  }

  #checkRivals(
    rivals: readonly { reward: number | null; advantage: number | null; line: number }[],
    whose: string,
  ): void {
    const expected = advantages(rivals.map(({ reward }) => reward));
    for (const [at, { advantage, line }] of rivals.entries()) {
      // An advantage that overflowed was saved as null, since JSON has no infinity.
      const right = Number.isFinite(expected[at]) ? expected[at] : null;
      if (!isClose(advantage, right)) {
        this.#problems.ofLine(
          RESULTS,
          line,
          `has the advantage ${advantage}${whose}, but its group's rewards give ${right}`,
        );
      }
    }
  }
}
