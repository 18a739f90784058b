import type { Track } from "../../src/analysis/view/portable/shapes.js";

interface WorkerLanes {
  id: string;
  /** As many as it ran at once. */
  lanes: number;
  placed: { track: Track; lane: number }[];
}

/** Each worker's rollouts, each in the first lane that is free when it starts. */
export function lanesOf(tracks: readonly Track[]): WorkerLanes[] {
  const byStart = tracks.toSorted((a, b) => a.started_at - b.started_at);
  const ids = [...new Set(tracks.map((track) => track.worker_id))];
  return ids
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((id) => {
      const freeAt: number[] = [];
      const placed = byStart
        .filter((track) => track.worker_id === id)
        .map((track) => {
          const free = freeAt.findIndex((time) => time <= track.started_at);
          const lane = free === -1 ? freeAt.length : free;
          freeAt[lane] = track.started_at + track.total_ms;
          return { track, lane };
        });
      return { id, lanes: freeAt.length, placed };
    });
}

/** Round times from 0 to `spanMs`, about `wanted` of them. */
export function ticksOf(spanMs: number, wanted: number): number[] {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, spanMs / wanted)));
  const step = [1, 2, 5].map((factor) => factor * power).find((one) => one >= spanMs / wanted) ?? 10 * power;
  return Array.from({ length: Math.ceil(spanMs / step) }, (_, at) => at * step);
}
