import { valueLabel } from "../../src/analysis/report/comparison.js";
import { passRates } from "../../src/analysis/report/pass-rates.js";
import { count, figure, oneLine } from "../../src/analysis/report/text.js";
import type { Figures, Metadata } from "../../src/records/metadata.js";
import { hasLabelSources } from "../../src/store/statistics/label-sources.js";
import { only } from "../address.js";
import { type Asked, useAnswer } from "../ask.js";
import { ByColumn, useColumns } from "../by-column.js";
import { CappedRows } from "../capped.js";
import { Pending } from "../parts.js";
import { linkToOnly } from "./filters.js";
import { following, type RunProps } from "./props.js";

interface Line {
  label: string;
  href: string;
  figures: Figures;
}

/** A run's figures for each source, or for each value of a column. */
export function BreakdownTab({ run, params }: RunProps) {
  const asked = useColumns(new URLSearchParams({ pick: run.name }));
  const columns = asked.answer ?? [];
  const hasSources = Object.keys(run.metadata.sources).length > 0 && !hasLabelSources(run.metadata);
  const usual = hasSources ? "source" : columns[0];
  const by = params.get("by") ?? (hasSources ? undefined : columns[0]);
  return (
    <>
      <div class="toolbar">
        <ByColumn columns={columns.filter((name) => name !== usual)} none={usual} />
      </div>
      {by !== undefined && <ByValue {...{ run, params, by }} />}
      {by === undefined && hasSources && <FigureTable title="Source" lines={sourceLines(run.metadata)} />}
      {by === undefined && !hasSources && <NoColumns asked={asked} />}
    </>
  );
}

function NoColumns({ asked }: { asked: Asked<string[]> }) {
  if (!asked.answer) return <Pending of={asked} />;
  return <p class="empty">No source, task or info sorts these rows into groups.</p>;
}

function sourceLines({ sources }: Metadata): Line[] {
  return Object.entries(sources).map(([source, figures]) => ({ label: source, href: linkToOnly({ source }), figures }));
}

function ByValue({ run, params, by }: RunProps & { by: string }) {
  const asked = useAnswer("breakdown", new URLSearchParams([...only(params, ["run"]), ["by", by]]), following(run));
  const breakdown = asked.waiting ? undefined : asked.answer;
  const lines = breakdown?.values.map((figures) => ({
    label: valueLabel(figures.value, oneLine),
    href: linkToOnly(figures.value === null ? { by, no_value: "" } : { by, value: figures.value }),
    figures,
  }));
  return (
    <>
      <Pending of={{ ...asked, answer: breakdown }} />
      {lines && <FigureTable title={by} lines={lines} />}
    </>
  );
}

/** pass^1 is left out, since it equals pass@1. */
function ratesOf(figures: Figures) {
  const { any, all } = passRates(figures);
  return [...any, ...all.slice(1)];
}

function FigureTable({ title, lines }: { title: string; lines: Line[] }) {
  const found = new Set(lines.flatMap(({ figures }) => ratesOf(figures).map(({ name }) => name)));
  const rateNames = [...found].sort(
    (a, b) => Number(a.includes("^")) - Number(b.includes("^")) || a.localeCompare(b, "en", { numeric: true }),
  );
  return (
    <div class="sheet">
      <table class="breakdown" aria-label="Breakdown">
        <thead>
          <tr>
            <th>{title}</th>
            {["Examples", "Errors", "Reward", "Standard error", ...rateNames].map((name) => (
              <th key={name} class="number">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <CappedRows items={lines}>
          {({ label, href, figures }) => {
            const rates = new Map(ratesOf(figures).map((rate) => [rate.name, rate]));
            return (
              <tr key={href}>
                <td class="label" title={label}>
                  <a href={href}>{label}</a>
                </td>
                <td class="number">{count(figures.num_examples)}</td>
                <td class={figures.num_errors > 0 ? "number bad" : "number muted"}>{count(figures.num_errors)}</td>
                <td class="number">
                  <b>{figure(figures.avg_reward)}</b>
                </td>
                <td class="number muted">{figure(figures.stderr)}</td>
                {rateNames.map((name) => (
                  <td key={name} class="number">
                    {rates.has(name) ? figure(rates.get(name)?.rate ?? null) : "–"}
                    <small>{rates.get(name)?.cover}</small>
                  </td>
                ))}
              </tr>
            );
          }}
        </CappedRows>
      </table>
    </div>
  );
}
