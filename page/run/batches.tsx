import { useState } from "preact/hooks";
import { count } from "../../src/analysis/report/text.js";
import { only } from "../address.js";
import { useAnswer } from "../ask.js";
import { Card, Notices, Pending } from "../parts.js";
import { BatchChart, type Span, smoothingOf } from "./batch-chart.js";
import { linkToOnly } from "./filters.js";
import { following, type RunProps } from "./props.js";

/** A feed's figures over its batches. The plots zoom together. */
export function Batches({ run, params }: RunProps) {
  const asked = useAnswer("batches", only(params, ["run"]), following(run));
  const [zoom, setZoom] = useState<Span | null>(null);
  if (!asked.answer || asked.waiting) return <Pending of={{ ...asked, answer: undefined }} />;
  const { indexes, plots, findings, notes } = asked.answer;
  if (indexes.length + notes.length === 0)
    return <p class="empty">No batch has been saved{run.status === "running" && " yet"}.</p>;
  const smoothing = smoothingOf(indexes.length);
  const selected = params.has("batch") ? Number(params.get("batch")) : null;
  const open = (batch: number, source: string | null): void => {
    location.assign(linkToOnly({ batch, source, rollout: null }));
    document.querySelector(".tabs")?.scrollIntoView();
  };
  return (
    <section aria-label="Over batches">
      <Pending of={asked} />
      <Notices tone="warning" list={findings.map(({ message }) => message)} />
      <Notices list={notes} />
      <div class="charts">
        {plots.map(({ title, values, source, warned }, at) => (
          <Card key={`${at} ${title}`} title={title}>
            <BatchChart
              {...{ title, indexes, values, warned, selected, zoom }}
              onPick={(batch) => open(batch, source)}
              onZoom={setZoom}
            />
          </Card>
        ))}
      </div>
      <p class="muted">
        {count(indexes.length)} {indexes.length === 1 ? "batch" : "batches"}.
        {smoothing > 1 && ` The bold line is the mean of the ${count(smoothing)} around each.`} Click a point for its
        rollouts, or drag to zoom. The figures below cover all batches.{" "}
        {zoom && (
          <button type="button" onClick={() => setZoom(null)}>
            Zoom out
          </button>
        )}
      </p>
    </section>
  );
}
