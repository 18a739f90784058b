import { useEffect, useRef } from "preact/hooks";
import { count, duration } from "../../src/analysis/report/text.js";
import { MAX_METRIC_COLUMNS } from "../../src/analysis/view/portable/columns.js";
import { PAGE_SIZE } from "../../src/analysis/view/portable/rollouts.js";
import type { Row } from "../../src/analysis/view/portable/shapes.js";
import { linkWith } from "../address.js";
import { Reward, score } from "../parts.js";
import { type TurnPage, useStepping } from "../stepping.js";
import { Marked } from "../transcript/text.js";
import { RELISTED } from "./filters.js";
import { RolloutList } from "./list.js";
import type { RunProps } from "./props.js";

function Sortable({ by, label, params, kind }: { by: string; label: string; params: URLSearchParams; kind?: string }) {
  const sort = params.get("sort") ?? "row";
  const order = sort === by ? "ascending" : sort === `-${by}` ? "descending" : undefined;
  const next = order === "ascending" ? `-${by}` : order === "descending" || by === "row" ? null : by;
  return (
    <th class={kind} aria-sort={order}>
      <a href={linkWith({ ...RELISTED, sort: next })} title={`Sort by ${label}`}>
        {label}
      </a>
    </th>
  );
}

export function RolloutTable({ run, params }: RunProps) {
  return (
    <RolloutList {...{ run, params }} route="rollouts" pageSize={PAGE_SIZE}>
      {(rows, turnPage) => <Rows {...{ run, params, rows, turnPage }} />}
    </RolloutList>
  );
}

function Rows({ run: { metadata }, params, rows, turnPage }: RunProps & { rows: Row[]; turnPage: TurnPage }) {
  const selected = params.get("rollout");
  const metrics = Object.keys(metadata.avg_metrics).slice(0, MAX_METRIC_COLUMNS);
  const hasSources = Object.keys(metadata.sources).length > 0;
  const isFeed = metadata.method === "batches";
  const linkOf = (place: string | null | undefined) => document.getElementById(`row-${place}`);
  useStepping({
    ids: rows.map(({ place }) => place),
    parameter: "rollout",
    turnPage,
    onStep: (place) => linkOf(place)?.focus(),
  });
  // Closing a transcript leaves the keyboard where the reader was.
  const before = useRef(selected);
  useEffect(() => {
    if (selected === null) linkOf(before.current)?.focus();
    before.current = selected;
  }, [selected]);
  return (
    <div class="sheet">
      <table class="rollouts" aria-label="Rollouts">
        <thead>
          <tr>
            <Sortable by="row" label="Rollout" params={params} />
            {isFeed && <th class="number extra">Batch</th>}
            <Sortable by="reward" label="Reward" params={params} kind="number" />
            {hasSources && <Sortable by="source" label="Source" params={params} kind="extra" />}
            <th class="prompt">Prompt</th>
            <th>{params.has("search") ? "Match" : "Last reply"}</th>
            <Sortable by="stop" label="Stop" params={params} kind="extra" />
            {metrics.map((name) => (
              <Sortable key={name} by={`metric:${name}`} label={name} params={params} kind="number extra" />
            ))}
            <Sortable by="tokens" label="Tokens out" params={params} kind="number extra" />
            <Sortable by="time" label="Time" params={params} kind="number extra" />
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.place} class={row.place === selected ? "selected" : undefined}>
              <td>
                <a id={`row-${row.place}`} class="whole-row" href={linkWith({ rollout: row.place })}>
                  {row.place}
                </a>
              </td>
              {isFeed && <td class="number muted extra">{row.batch}</td>}
              <td class="number">
                <Reward value={row.reward} failed={row.error_code !== null} threshold={metadata.pass_threshold} />
              </td>
              {hasSources && <td class="label extra">{row.source}</td>}
              <td class="text muted prompt">
                <Marked text={row.prompt} />
              </td>
              <td class={row.error_code === null ? "text" : params.get("search") ? "text bad" : "text bad ending"}>
                <bdi>
                  <Marked text={row.excerpt} />
                </bdi>
              </td>
              <td class="muted extra">{row.error_code ?? row.stop_condition}</td>
              {metrics.map((name) => (
                <td key={name} class="number extra">
                  {score(Object.hasOwn(row.metrics, name) ? row.metrics[name] : null)}
                </td>
              ))}
              <td class="number muted extra">{row.tokens === null ? "–" : count(row.tokens)}</td>
              <td class="number muted extra">{duration(row.total_ms)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
