import { counted, duration } from "../../src/analysis/report/text.js";
import { TIMELINE_SIZE } from "../../src/analysis/view/portable/rollouts.js";
import type { Track } from "../../src/analysis/view/portable/shapes.js";
import type { Span } from "../../src/records/result.js";
import { linkWith } from "../address.js";
import { Step } from "../parts.js";
import { lanesOf, ticksOf } from "./lanes.js";
import { RolloutList } from "./list.js";
import type { RunProps } from "./props.js";

/** In the order of drawing: a judge's call lies within the span of the hook that made it. */
const KINDS = { env: "Environment", scoring: "Scoring", policy: "Policy call", other: "Other model" };
const MAX_ZOOM = 64;

function kindOf({ kind, name }: Span): keyof typeof KINDS {
  return kind !== "model" ? kind : name === "policy" ? "policy" : "other";
}

export function Timeline({ run, params }: RunProps) {
  return (
    <RolloutList {...{ run, params }} route="timeline" pageSize={TIMELINE_SIZE}>
      {(tracks) => <Workers tracks={tracks} params={params} />}
    </RolloutList>
  );
}

function Workers({ tracks: all, params }: { tracks: Track[]; params: URLSearchParams }) {
  // A rollout that never began has no time to draw.
  const tracks = all.filter((track) => track.started_at > 0);
  const start = Math.min(...tracks.map((track) => track.started_at));
  const spanMs = Math.max(1, ...tracks.map((track) => track.started_at + track.total_ms - start));
  const zoom = Math.min(MAX_ZOOM, Math.max(1, Number(params.get("zoom")) || 1));
  const workers = lanesOf(tracks);
  const laneHeight = workers.reduce((sum, { lanes }) => sum + lanes, 0) > 48 ? 7 : 14;
  const share = (ms: number): string => `${(100 * ms) / spanMs}%`;
  return (
    <section class="card" aria-label="Timeline">
      <div class="legend">
        {Object.entries({ ...KINDS, waiting: "Waiting", failed: "Failed" }).map(([kind, label]) => (
          <span key={kind} class={kind}>
            {label}
          </span>
        ))}
        <Step href={zoom > 1 && linkWith({ zoom: zoom > 2 ? zoom / 2 : null })}>Zoom out</Step>
        <Step href={zoom < MAX_ZOOM && linkWith({ zoom: zoom * 2 })}>Zoom in</Step>
      </div>
      <div class="timeline">
        <div style={{ width: `${100 * zoom}%` }}>
          <div class="ticks">
            {ticksOf(spanMs, 6 * zoom).map((ms) => (
              <small key={ms} style={{ left: share(ms) }}>
                {ms < 60_000 ? `${ms / 1000} s` : duration(ms)}
              </small>
            ))}
          </div>
          {workers.map(({ id, lanes, placed }) => (
            <div key={id}>
              <h3>
                {id} <span class="muted">{counted(placed.length, "rollout")}</span>
              </h3>
              <div class="lanes" style={{ height: `${lanes * laneHeight}px` }}>
                {placed.map(({ track, lane }) => (
                  <Bar
                    key={track.place}
                    track={track}
                    selected={track.place === params.get("rollout")}
                    box={{
                      left: share(track.started_at - start),
                      width: share(track.total_ms),
                      top: `${lane * laneHeight}px`,
                      height: `${laneHeight - 2}px`,
                    }}
                  />
                ))}
              </div>
            </div>
          ))}
        </div>
      </div>
    </section>
  );
}

function Bar({ track, selected, box }: { track: Track; selected: boolean; box: Record<string, string> }) {
  const { place, spans, total_ms, failed } = track;
  const calls = counted(spans.filter(({ kind }) => kind === "model").length, "model call");
  const label = `Rollout ${place}: ${duration(total_ms)}, ${calls}${failed ? ", failed" : ""}`;
  const outline = (kind: string): string =>
    spans
      .filter((span) => kindOf(span) === kind)
      .map(({ start_ms, duration_ms }) => `M${start_ms} 0h${duration_ms}v1H${start_ms}z`)
      .join("");
  return (
    <a
      href={linkWith({ rollout: place })}
      class={failed ? "failed" : undefined}
      style={box}
      title={label}
      aria-current={selected}
    >
      <svg viewBox={`0 0 ${total_ms || 1} 1`} preserveAspectRatio="none" role="img" aria-label={label}>
        {Object.keys(KINDS).map((kind) => (
          <path key={kind} class={kind} d={outline(kind)} />
        ))}
      </svg>
    </a>
  );
}
