import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { count } from "../../src/analysis/report/text.js";
import { axesOf, colourOf, HEIGHT, legendValue, rangeOf, usePlot } from "../plot.js";

/** The first and the last batch that are in view. */
export type Span = readonly [from: number, to: number];

interface Props {
  title: string;
  indexes: number[];
  values: (number | null)[];
  warned: boolean;
  /** The batch whose rollouts are listed. */
  selected: number | null;
  zoom: Span | null;
  onPick(batch: number): void;
  onZoom(span: Span): void;
}

const MIN_BATCHES_TO_SMOOTH = 30;
const MIN_DRAG_PX = 6;
/** A line through more batches than this is a solid block, and slow to draw. */
const MAX_BATCHES_IN_LINE = 300;
const LINE: uPlot.Series.PathBuilder = uPlot.paths.linear?.() ?? (() => null);

/** How many batches the bold line averages. It is odd, so that each mean is centred on its batch. */
export function smoothingOf(batches: number): number {
  return batches < MIN_BATCHES_TO_SMOOTH ? 1 : 2 * Math.round(Math.sqrt(batches) / 2) + 1;
}

/** One figure over batches. New batches are drawn into the same plot, so the reader's pointer is not disturbed. */
export function BatchChart(props: Props) {
  const { title, indexes, values, warned, selected, zoom } = props;
  const latest = useRef(props);
  latest.current = props;
  const isSmoothed = smoothingOf(indexes.length) > 1;
  const { box, plot } = usePlot((element) => draw(element, latest), [warned, isSmoothed]);
  useEffect(() => {
    plot.current?.setData(dataOf(latest.current));
  }, [indexes.length, values.at(-1), selected, zoom]);
  return <div ref={box} class="chart pickable" role="img" aria-label={`${title} over batches`} />;
}

function dataOf({ indexes, values }: Props): uPlot.AlignedData {
  return [indexes, values, movingMeans(values, smoothingOf(values.length))];
}

/** A batch that has no value, as when it lacks a source, counts for nothing. */
function movingMeans(values: readonly (number | null)[], width: number): (number | null)[] {
  const reach = (width - 1) / 2;
  const sums = [0];
  const counts = [0];
  for (const [at, value] of values.entries()) {
    sums.push((sums[at] ?? 0) + (value ?? 0));
    counts.push((counts[at] ?? 0) + Number(value !== null));
  }
  return values.map((value, at) => {
    const within = (totals: readonly number[]): number =>
      (totals[Math.min(values.length, at + reach + 1)] ?? 0) - (totals[Math.max(0, at - reach)] ?? 0);
    // Rounding keeps a constant figure level, where running sums would make it tremble.
    return value === null ? null : Number((within(sums) / within(counts)).toPrecision(8));
  });
}

function draw(element: HTMLElement, latest: { current: Props }): uPlot {
  const { warned, indexes } = latest.current;
  const stroke = colourOf(element, warned ? "warning" : "accent");
  const muted = colourOf(element, "muted");
  const isSmoothed = smoothingOf(indexes.length) > 1;
  const spanInView = (): uPlot.Range.MinMax => {
    const { zoom, indexes } = latest.current;
    const [from, to] = zoom ?? [indexes[0] ?? 0, indexes.at(-1) ?? 0];
    const margin = Math.max(0.3, (to - from) / 100);
    return [from - margin, to + margin];
  };
  const plot = new uPlot(
    {
      width: element.clientWidth,
      height: HEIGHT,
      cursor: { y: false, drag: { x: true, y: false, setScale: false, dist: MIN_DRAG_PX }, dataIdx: nearestWithValue },
      scales: { x: { time: false, range: spanInView }, y: { range: rangeOf } },
      axes: axesOf(element),
      series: [
        { label: "Batch", value: (_, batch) => (batch === null ? "" : count(batch)) },
        {
          label: "Mean",
          stroke: isSmoothed ? `${stroke}55` : stroke,
          width: isSmoothed ? 1 : 2,
          spanGaps: true,
          paths: (self, series, first, last) =>
            last - first > MAX_BATCHES_IN_LINE ? drawDots(self, first, last, muted) : LINE(self, series, first, last),
          points: { size: 5, fill: stroke, stroke, ...(!isSmoothed && { show: true }) },
          value: legendValue,
        },
        {
          label: "Smoothed",
          show: isSmoothed,
          class: isSmoothed ? undefined : "edge",
          stroke,
          width: 2,
          spanGaps: true,
          points: { show: false },
          value: legendValue,
        },
      ],
      hooks: {
        setSelect: [(self) => zoomToSelection(self, latest.current)],
        draw: [(self) => markBatch(self, latest.current.selected, colourOf(element, "text"))],
      },
    },
    dataOf(latest.current),
    element,
  );
  // uPlot swallows the click that ends a drag.
  plot.over.addEventListener("click", () => {
    const batch = latest.current.indexes[plot.cursor.idxs?.[0] ?? -1];
    if (batch !== undefined) latest.current.onPick(batch);
  });
  return plot;
}

/** Draws straight onto the canvas, so it leaves uPlot no path. */
function drawDots(plot: uPlot, first: number, last: number, colour: string): null {
  const { ctx, bbox, data } = plot;
  const size = 1.5 * devicePixelRatio;
  ctx.save();
  ctx.fillStyle = colour;
  ctx.globalAlpha = 0.15;
  for (let at = first; at <= last; at++) {
    const value = data[1]?.[at];
    const x = plot.valToPos(data[0][at] ?? 0, "x", true);
    if (typeof value !== "number" || x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.fillRect(x - size / 2, plot.valToPos(value, "y", true) - size / 2, size, size);
  }
  ctx.restore();
  return null;
}

/** A source is not in every batch, and the pointer should rest on one that it is in. */
function nearestWithValue(plot: uPlot, _series: number, nearest: number): number {
  const values = plot.data[1] ?? [];
  for (let distance = 0; distance < values.length; distance++) {
    const found = [nearest - distance, nearest + distance].find((at) => typeof values[at] === "number");
    if (found !== undefined) return found;
  }
  return nearest;
}

function zoomToSelection(plot: uPlot, { onZoom }: Props): void {
  const { left, width } = plot.select;
  if (width < MIN_DRAG_PX) return;
  onZoom([Math.floor(plot.posToVal(left, "x")), Math.ceil(plot.posToVal(left + width, "x"))]);
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
}

function markBatch(plot: uPlot, batch: number | null, colour: string): void {
  if (batch === null) return;
  const { left, top, width, height } = plot.bbox;
  const x = plot.valToPos(batch, "x", true);
  if (!(x >= left && x <= left + width)) return;
  plot.ctx.save();
  plot.ctx.fillStyle = colour;
  plot.ctx.fillRect(Math.round(x), top, devicePixelRatio, height);
  plot.ctx.restore();
}
