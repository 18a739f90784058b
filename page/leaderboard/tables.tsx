import type { ComponentChildren } from "preact";
import type { Cell, Gap, LeaderboardRow, Score } from "../../src/analysis/leaderboard/shapes.js";
import { cellText } from "../../src/analysis/leaderboard/tables.js";
import { valueLabel } from "../../src/analysis/report/comparison.js";
import { costText } from "../../src/analysis/report/cost.js";
import { count, counted, figure, oneLine, percent } from "../../src/analysis/report/text.js";
import type { BoardView } from "../../src/analysis/view/portable/shapes.js";
import { type Changes, linkTo } from "../address.js";
import { CappedRows } from "../capped.js";

/**
 * With more sources than this, each gets a line of a second table instead of a column.
 * The terminal's leaderboard is narrower, so it has a lower limit of its own.
 */
const MAX_SOURCE_COLUMNS = 8;

interface Props {
  board: BoardView;
}

/** One source, or one value of a breakdown, over all the rows. */
interface Line {
  label: string;
  cells: (Cell | null)[];
  /** One for each of the leaderboard's `gaps`. */
  gaps: (Gap | undefined)[];
  /** For each row, the address of its rollouts. */
  links: (Changes | null)[];
}

export function hasSourceColumns({ sources }: BoardView): boolean {
  return sources.length <= MAX_SOURCE_COLUMNS;
}

function sourceLines({ sources, rows, gaps, places }: BoardView): Line[] {
  return sources.map((label, at) => ({
    label,
    cells: rows.map(({ cells }) => cells[at] ?? null),
    gaps: gaps.map((gap) => gap.sources[at]),
    links: places.map((ofRow) => ofRow[at] ?? null),
  }));
}

function ScoreText({ score: { mean, interval, partial } }: { score: Score }) {
  return (
    <>
      {figure(mean)}
      {partial && mean !== null && "*"} {interval && mean !== null && <small>± {figure(interval.high - mean)}</small>}
    </>
  );
}

/** One row's figure in a line, marked if it is the highest or is clearly under the highest. */
function Figure({ board, line, place }: Props & { line: Line; place: number }) {
  const cell = line.cells[place] ?? null;
  if (cell === null || cell.mean === null) return <td class="number muted">{cellText(cell)}</td>;
  const means = line.cells.map((one) => one?.mean ?? Number.NEGATIVE_INFINITY);
  const highest = Math.max(...means);
  const best = means.indexOf(highest);
  const isUnder = board.gaps.some(({ a, b }, at) => {
    const gap = line.gaps[at];
    const lead = gap?.clear ? (gap.difference ?? 0) : 0;
    return (a === best && b === place && lead > 0) || (a === place && b === best && lead < 0);
  });
  const link = line.links[place];
  const text = <ScoreText score={cell} />;
  return (
    <td
      class={board.rows.length > 1 && cell.mean === highest ? "number best" : "number"}
      title={`${counted(cell.num_examples, "example")}, ${counted(cell.num_errors, "error")}, ${count(cell.num_truncated)} truncated`}
    >
      {isUnder && <span class="bad">▾ </span>}
      {link ? <a href={linkTo(link)}>{text}</a> : text}
    </td>
  );
}

/** Each mean with its interval, on a scale that all rows share. It runs from 0 to 1 if they fit in that. */
function MeanBar({ score: { mean, interval }, rows }: { score: Score; rows: readonly LeaderboardRow[] }) {
  if (mean === null) return null;
  const means = rows.flatMap(({ overall }) => overall.mean ?? []);
  const low = Math.min(0, ...means);
  const high = Math.max(1, ...means);
  const x = (value: number): number => 110 * Math.min(1, Math.max(0, (value - low) / (high - low)));
  return (
    <svg class="mean-bar" width="110" height="14" aria-hidden="true">
      <rect class="track" y="2" width="110" height="10" rx="2" />
      <rect x={Math.min(x(0), x(mean))} y="2" width={Math.abs(x(mean) - x(0))} height="10" rx="2" />
      {interval && <path d={`M${x(interval.low)} 3v8m0 -4H${x(interval.high)}m0 -4v8`} />}
    </svg>
  );
}

function Share({ part, of, tone }: { part: number; of: number; tone: string }) {
  if (part === 0) return <td class="number muted">0</td>;
  return (
    <td class={`number ${tone}`}>
      {count(part)} <small>{percent(part, of)}</small>
    </td>
  );
}

function Sheet({ name, heading, children }: { name: string; heading: ComponentChildren; children: ComponentChildren }) {
  return (
    <div class="sheet">
      <table class="board" aria-label={name}>
        <thead>
          <tr>{heading}</tr>
        </thead>
        {children}
      </table>
    </div>
  );
}

function numberHeadings(names: readonly string[]) {
  return names.map((name, at) => (
    <th key={at} class="number" title={name}>
      {name}
    </th>
  ));
}

export function Ranking({ board }: Props) {
  const { rows } = board;
  const lines = hasSourceColumns(board) ? sourceLines(board) : [];
  const hasMean = board.sources.length !== 1;
  const heading = (
    <>
      <th class="rank">Rank</th>
      <th class="model">Model</th>
      <th class="bar" aria-label="The mean, with its interval" />
      {numberHeadings([
        ...(hasMean ? ["Mean"] : []),
        ...lines.map(({ label }) => label),
        "Errors",
        "Truncated",
        "Cost",
      ])}
    </>
  );
  return (
    <Sheet name="Ranking" heading={heading}>
      <tbody>
        {rows.map((row, place) => (
          <tr key={row.label}>
            <td class="rank">{row.rank ?? "–"}</td>
            <td class="model" title={row.label}>
              {row.runs.length === 1 ? <a href={linkTo({ run: row.runs[0]?.dir ?? null })}>{row.label}</a> : row.label}{" "}
              {row.runs.some(({ finished }) => !finished) && <span class="badge stopped">not finished</span>}
            </td>
            <td class="bar">
              <MeanBar score={row.overall} rows={rows} />
            </td>
            {hasMean && (
              <td class={place === 0 && row.rank !== null ? "number mean best" : "number mean"}>
                <ScoreText score={row.overall} />
              </td>
            )}
            {lines.map((line) => (
              <Figure key={line.label} {...{ board, line, place }} />
            ))}
            <Share part={row.num_errors} of={row.num_rollouts} tone="bad" />
            <Share part={row.num_truncated} of={row.num_rollouts} tone="" />
            <td class={row.cost_usd === null ? "number muted" : "number"}>{costText(row.cost_usd)}</td>
          </tr>
        ))}
      </tbody>
    </Sheet>
  );
}

/** Has a line for each source or value, and a column for each model. */
function Lines({ board, title, lines }: Props & { title: string; lines: Line[] }) {
  const heading = (
    <>
      <th>{title}</th>
      {numberHeadings(["Examples", ...board.rows.map(({ label }) => label)])}
    </>
  );
  return (
    <Sheet name={`By ${title}`} heading={heading}>
      <CappedRows items={lines}>
        {(line, at) => (
          <tr key={at}>
            <td class="label" title={line.label}>
              {line.label}
            </td>
            <td class="number muted">{count(Math.max(...line.cells.map((cell) => cell?.num_examples ?? 0)))}</td>
            {board.rows.map(({ label }, place) => (
              <Figure key={label} {...{ board, line, place }} />
            ))}
          </tr>
        )}
      </CappedRows>
    </Sheet>
  );
}

export function BySource({ board }: Props) {
  return <Lines board={board} title="source" lines={sourceLines(board)} />;
}

export function ByValue({ board }: Props) {
  if (!board.breakdown) return null;
  const { by, values } = board.breakdown;
  const lines = values.map(({ value, cells, gaps }): Line => {
    const filter: Changes = value === null ? { by, no_value: "" } : { by, value };
    const links = board.rows.map(({ runs: [run, other] }) => (run && !other ? { run: run.dir, ...filter } : null));
    return { label: valueLabel(value, oneLine), cells, gaps, links };
  });
  return <Lines board={board} title={by} lines={lines} />;
}
