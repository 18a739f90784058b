import { wholeIn } from "./select.js";
import { Refusal, type Slice } from "./shapes.js";

export const MOVED_PAGE_SIZE = 50;
/** The parameters that choose a page of the examples that moved. */
export const MOVED_QUESTION = ["a", "b", "moved", "source", "from"] as const;

/** One page of the moves in the direction, and of the source, that were asked for. */
export function sliceOfMoves<Move extends { difference: number }>(
  moves: readonly Move[],
  params: URLSearchParams,
  sourceOf: (move: Move) => string | null,
): Slice<Move> {
  const direction = params.get("moved") ?? "worse";
  if (direction !== "worse" && direction !== "better") {
    throw new Refusal(400, `"moved" must be worse or better (got "${direction}").`);
  }
  const sign = direction === "worse" ? -1 : 1;
  const source = params.get("source");
  const kept = moves.filter(
    (move) => Math.sign(move.difference) === sign && (source === null || sourceOf(move) === source),
  );
  const from = wholeIn(params, "from");
  const end = from + MOVED_PAGE_SIZE;
  return { items: kept.slice(from, end), total: kept.length, next: end < kept.length ? end : null };
}
