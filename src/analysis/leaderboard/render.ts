import { paragraphs, remarks } from "../report/comparison.js";
import { oneLine, table } from "../report/text.js";
import type { Leaderboard } from "./shapes.js";
import { leaderboardTables, legend } from "./tables.js";

/** A leaderboard, for a terminal. */
export function renderLeaderboard(board: Leaderboard): string {
  const tables = leaderboardTables(board, oneLine).map(({ rows, right }) => table(rows, right));
  return paragraphs([...tables, legend(board), remarks({ findings: [], notes: board.notes })]);
}
