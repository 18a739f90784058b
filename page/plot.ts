// What the page's plots share.
import type { RefObject } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { figure } from "../src/analysis/report/text.js";
import { useDark } from "./theme.js";

export const HEIGHT = 180;

const WHOLE_STEPS = [1, 10, 100, 1000, 10_000, 100_000].flatMap((power) => [power, 2 * power, 5 * power]);

/** Keeps a plot in `box`, at its width. It is drawn again when the theme or one of `inputs` changes. */
export function usePlot(
  draw: (element: HTMLElement) => uPlot,
  inputs: readonly unknown[],
): { box: RefObject<HTMLDivElement | null>; plot: RefObject<uPlot | null> } {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const dark = useDark();
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const drawn = draw(element);
    plot.current = drawn;
    const resize = new ResizeObserver(() => {
      if (element.clientWidth !== drawn.width) drawn.setSize({ width: element.clientWidth, height: HEIGHT });
    });
    resize.observe(element);
    return () => {
      resize.disconnect();
      drawn.destroy();
    };
  }, [dark, ...inputs]);
  return { box, plot };
}

export function colourOf(element: HTMLElement, name: string): string {
  return getComputedStyle(element).getPropertyValue(`--${name}`);
}

/** Whole numbers along the bottom, and a figure up the side. */
export function axesOf(element: HTMLElement): uPlot.Axis[] {
  const grid = { stroke: colourOf(element, "line"), width: 1 };
  const axis = { stroke: colourOf(element, "muted"), grid, ticks: { show: false } };
  return [
    { ...axis, size: 26, grid: { show: false }, incrs: WHOLE_STEPS },
    { ...axis, size: 52 },
  ];
}

/** Left alone, uPlot draws a score that is always 0 on a scale up to 100. */
export const rangeOf: uPlot.Range.Function = (_, min, max) =>
  min === max && min >= 0 && min <= 1 ? [0, 1] : uPlot.rangeNum(min, max, 0.1, true);

export function legendValue(_: uPlot, value: number | null): string {
  return value === null ? "" : figure(value);
}
