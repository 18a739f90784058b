import { legend } from "../../src/analysis/leaderboard/tables.js";
import { counted } from "../../src/analysis/report/text.js";
import { only } from "../address.js";
import { FOLLOWING, useAnswer } from "../ask.js";
import { ByColumn, useColumns } from "../by-column.js";
import { Notices, Pending } from "../parts.js";
import { Gaps } from "./gaps.js";
import { BySource, ByValue, hasSourceColumns, Ranking } from "./tables.js";

export function LeaderboardScreen({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("leaderboard", only(params, ["pick", "matrix", "by"]), FOLLOWING);
  const columns = useColumns(only(params, ["pick", "matrix"]));
  const board = asked.answer;
  return (
    <>
      <div class="heading">
        <h1>Leaderboard</h1>
        {board && (
          <span class="muted">
            {counted(board.rows.length, "model")} on {counted(board.sources.length, "source")}
          </span>
        )}
        <span class="end">
          <ByColumn columns={columns.answer} />
        </span>
      </div>
      <Pending of={asked} />
      {board && (
        <div aria-busy={asked.waiting}>
          <Ranking board={board} />
          <ByValue board={board} />
          {!hasSourceColumns(board) && <BySource board={board} />}
          <Gaps board={board} />
          <p class="muted">
            {legend(board).join(" ")}{" "}
            {board.gaps.length > 0 && "The highest figure is bold, and ▾ marks one that is clearly under it."}
          </p>
          <Notices list={board.notes} />
        </div>
      )}
    </>
  );
}
