import type { RunView } from "../../src/analysis/view/portable/shapes.js";

export interface RunProps {
  run: RunView;
  params: URLSearchParams;
}

const FOLLOW_MS = 1000;

/** Keeps a list of a run's rollouts up to date while it grows, and when it finishes or is resumed. */
export function following({ generation, status, share_read }: RunView) {
  const growing = status === "running" || share_read < 1;
  return { version: `${generation} ${growing}`, againInMs: () => (growing ? FOLLOW_MS : undefined) };
}
