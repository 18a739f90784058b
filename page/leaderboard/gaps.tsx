import type { RowGaps } from "../../src/analysis/leaderboard/shapes.js";
import { clearSources, listedGaps, pairsText, verdictOf } from "../../src/analysis/leaderboard/tables.js";
import { oneLine, signed } from "../../src/analysis/report/text.js";
import { comparedRuns } from "../../src/analysis/view/portable/rivals.js";
import type { BoardView } from "../../src/analysis/view/portable/shapes.js";
import { linkTo } from "../address.js";
import { embeddedComparison, report } from "../offline.js";
import { range } from "../parts.js";

function comparisonLink(board: BoardView, gap: RowGaps): string | undefined {
  const [a, b] = comparedRuns(board, gap);
  if (a === undefined || b === undefined || (report && !embeddedComparison(a, b))) return undefined;
  return linkTo({ view: "compare", a, b });
}

/** Which gaps between the rows are real. */
export function Gaps({ board }: { board: BoardView }) {
  const { rows, sources } = board;
  const gaps = listedGaps(board);
  if (gaps.length === 0) return null;
  return (
    <div class="sheet">
      <table class="board" aria-label="Gaps">
        <thead>
          <tr>
            <th>{gaps.length === board.gaps.length ? "Gap" : "Gap to the next"}</th>
            <th class="number">Size</th>
            <th class="number detail">95% interval</th>
            <th class="number detail">Pairs</th>
            <th>Paired test</th>
            {sources.length > 1 && <th class="detail">Clear in</th>}
            <th aria-label="Comparison" />
          </tr>
        </thead>
        <tbody>
          {gaps.map((gap) => {
            const link = comparisonLink(board, gap);
            return (
              <tr key={`${gap.a} ${gap.b}`}>
                <td class="wraps">
                  {rows[gap.a]?.label} <span class="muted">over</span> {rows[gap.b]?.label}
                </td>
                <td class="number">
                  <b>{signed(gap.overall.difference)}</b>
                </td>
                <td class="number muted detail">{range(gap.overall.interval, signed)}</td>
                <td class="number detail">{pairsText(gap, sources)}</td>
                <td class={gap.overall.clear ? "good" : "muted"}>{verdictOf(gap.overall)}</td>
                {sources.length > 1 && <td class="wraps detail">{clearSources(gap, sources, oneLine) || "–"}</td>}
                <td>
                  {link && (
                    <a href={link} title="A comparison counts each example once, and not each source">
                      Compare
                    </a>
                  )}
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
