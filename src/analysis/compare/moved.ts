import { textOf } from "../../records/messages.js";
import type { MovedExample, Place } from "./comparison.js";
import type { Examples } from "./examples.js";
import { changeOf, eachPair, type Pairs } from "./pairs.js";
import { type Found, groupOf } from "./readers.js";

/** This many are kept in each direction, so that a few losses show among many gains. */
const MOST_MOVED = 10;
const PROMPT_LENGTH = 200;

export interface Move {
  /** The example's source in B. */
  source: string | null;
  difference: number;
  a: { mark: number; reward: number };
  b: { mark: number; reward: number };
}

/** Of equal moves, the earlier in B comes first. */
export function bySize(x: Move, y: Move): number {
  return Math.abs(y.difference) - Math.abs(x.difference) || x.b.mark - y.b.mark;
}

/** Visits each pair whose reward changed. */
export function eachMove(pairs: readonly Pairs[], a: Examples, b: Examples, visit: (move: Move) => void): void {
  for (const ofSource of pairs) {
    eachPair([ofSource], (inA, inB) => {
      const from = a.rewards.get(inA);
      const to = b.rewards.get(inB);
      if (from === undefined || to === undefined) return;
      const difference = changeOf(from, to);
      if (difference === 0) return;
      visit({
        source: ofSource.source,
        difference,
        a: { mark: a.marks.get(inA) ?? -1, reward: from },
        b: { mark: b.marks.get(inB) ?? -1, reward: to },
      });
    });
  }
}

/** Counts the pairs that got better and worse, and finds the examples that moved most. */
export async function movesOf(
  pairs: readonly Pairs[],
  a: Examples,
  b: Examples,
  wanted: number | "all" = MOST_MOVED,
): Promise<{ num_better: number; num_worse: number; moved: MovedExample[] }> {
  const sides: Record<"better" | "worse", { count: number; largest: Move[] }> = {
    better: { count: 0, largest: [] },
    worse: { count: 0, largest: [] },
  };
  const most = wanted === "all" ? Number.POSITIVE_INFINITY : wanted;
  const largestOf = (moves: Move[]): Move[] => moves.sort(bySize).slice(0, most);
  eachMove(pairs, a, b, (move) => {
    const side = move.difference > 0 ? sides.better : sides.worse;
    side.count++;
    side.largest.push(move);
    if (side.largest.length > 2 * most) side.largest = largestOf(side.largest);
  });
  const moves = [...largestOf(sides.worse.largest), ...largestOf(sides.better.largest)].sort(bySize);
  return { num_better: sides.better.count, num_worse: sides.worse.count, moved: await examplesOf(moves, a, b) };
}

export async function examplesOf(moves: readonly Move[], a: Examples, b: Examples): Promise<MovedExample[]> {
  const foundA = await a.reader.find(new Set(moves.map((move) => move.a.mark)));
  const foundB = await b.reader.find(new Set(moves.map((move) => move.b.mark)));
  return moves.flatMap((move) => {
    const inA = foundA.get(move.a.mark);
    const inB = foundB.get(move.b.mark);
    if (!inA || !inB) return [];
    return {
      input_hash: inB.input_hash,
      prompt: excerptOf(inB) ?? excerptOf(inA),
      difference: move.difference,
      a: placeOf(inA, move.a.reward),
      b: placeOf(inB, move.b.reward),
    };
  });
}

function placeOf(found: Found, reward: number): Place {
  return { row: found.row, example_id: found.example_id, source: found.source, group: groupOf(found), reward };
}

function excerptOf({ prompt }: Found): string | null {
  const message = prompt?.findLast(({ role }) => role === "user") ?? prompt?.at(-1);
  if (!message) return null;
  const text = textOf(message).replace(/\s+/g, " ").trim();
  // A character takes at most two code units, so this is enough to tell whether the excerpt must be cut.
  const characters = [...text.slice(0, 2 * PROMPT_LENGTH + 2)];
  return characters.slice(0, PROMPT_LENGTH).join("") + (characters.length > PROMPT_LENGTH ? "…" : "");
}
