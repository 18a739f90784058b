import uPlot from "uplot";
import type { Interval } from "../src/store/statistics/interval.js";
import { axesOf, colourOf, HEIGHT, legendValue, rangeOf, usePlot } from "./plot.js";

interface Props {
  name: string;
  /** For each run. */
  labels: string[];
  values: (number | null)[];
  intervals?: (Interval | null)[];
  warned?: boolean;
}

/** One figure over runs numbered from 1. The table beside it has the same numbers for those who cannot see it. */
export function Chart(props: Props) {
  const { box } = usePlot((element) => draw(element, props), [JSON.stringify(props)]);
  return <div ref={box} class="chart" role="img" aria-label={`${props.name} over runs`} />;
}

function draw(element: HTMLElement, { labels, values, intervals, warned }: Props): uPlot {
  const stroke = colourOf(element, warned ? "warning" : "accent");
  const edges = intervals ? (["high", "low"] as const).map((end) => intervals.map((one) => one?.[end] ?? null)) : [];
  return new uPlot(
    {
      width: element.clientWidth,
      height: HEIGHT,
      cursor: { y: false, drag: { x: false, y: false } },
      scales: { x: { time: false, range: [0.7, values.length + 0.3] }, y: { range: rangeOf } },
      axes: axesOf(element),
      series: [
        { label: "Run", value: (_, run) => labels[run - 1] ?? "" },
        {
          label: "Mean",
          stroke,
          width: 2,
          points: { show: true, size: 6, fill: stroke },
          value: legendValue,
        },
        ...edges.map(() => ({ class: "edge", label: " ", width: 0, stroke: "transparent", points: { show: false } })),
      ],
      bands: intervals ? [{ series: [2, 3], fill: `${stroke}26` }] : [],
    },
    [values.map((_, at) => at + 1), values, ...edges],
    element,
  );
}
