import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { figure } from "../src/analysis/report/text.js";
import type { Interval } from "../src/store/statistics/interval.js";
import { useDark } from "./theme.js";

const HEIGHT = 180;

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
  const box = useRef<HTMLDivElement>(null);
  const dark = useDark();
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const plot = draw(element, props);
    const resize = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
    resize.observe(element);
    return () => {
      resize.disconnect();
      plot.destroy();
    };
  }, [dark, JSON.stringify(props)]);
  return <div ref={box} class="chart" role="img" aria-label={`${props.name} over runs`} />;
}

/** Left alone, uPlot draws a score that is always 0 on a scale up to 100. */
const rangeOf: uPlot.Range.Function = (_, min, max) =>
  min === max && min >= 0 && min <= 1 ? [0, 1] : uPlot.rangeNum(min, max, 0.1, true);

function draw(element: HTMLElement, { labels, values, intervals, warned }: Props): uPlot {
  const colour = (name: string): string => getComputedStyle(element).getPropertyValue(`--${name}`);
  const stroke = colour(warned ? "warning" : "accent");
  const axis = { stroke: colour("muted"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  const edges = intervals ? (["high", "low"] as const).map((end) => intervals.map((one) => one?.[end] ?? null)) : [];
  return new uPlot(
    {
      width: element.clientWidth,
      height: HEIGHT,
      cursor: { y: false, drag: { x: false, y: false } },
      scales: { x: { time: false, range: [0.7, values.length + 0.3] }, y: { range: rangeOf } },
      axes: [
        { ...axis, size: 26, grid: { show: false }, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000] },
        { ...axis, size: 52 },
      ],
      series: [
        { label: "Run", value: (_, run) => labels[run - 1] ?? "" },
        {
          label: "Mean",
          stroke,
          width: 2,
          points: { show: true, size: 6, fill: stroke },
          value: (_, value) => (value === null ? "" : figure(value)),
        },
        ...edges.map(() => ({ class: "edge", label: " ", width: 0, stroke: "transparent", points: { show: false } })),
      ],
      bands: intervals ? [{ series: [2, 3], fill: `${stroke}26` }] : [],
    },
    [values.map((_, at) => at + 1), values, ...edges],
    element,
  );
}
