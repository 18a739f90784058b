import type { ComponentChildren } from "preact";
import { figure, percent } from "../src/analysis/report/text.js";
import type { Status } from "../src/analysis/view/portable/shapes.js";
import type { Interval } from "../src/store/statistics/interval.js";
import type { Asked } from "./ask.js";

/** Whole numbers need no decimals in a dense table. */
export function score(value: number | null | undefined): string {
  if (value === null || value === undefined) return "–";
  return Number.isInteger(value) && Math.abs(value) < 1e9 ? String(value) : figure(value);
}

export function range(interval: Interval | null, format = figure): string {
  return interval ? `${format(interval.low)} to ${format(interval.high)}` : "–";
}

export function moment(iso: string): string {
  const date = new Date(iso);
  if (Number.isNaN(date.getTime())) return iso;
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}

export function Notices({ list, tone = "note" }: { list: readonly string[]; tone?: "note" | "warning" }) {
  if (list.length === 0) return null;
  return (
    <div class={`notice ${tone}`}>
      {list.map((text) => (
        <p key={text}>{text}</p>
      ))}
    </div>
  );
}

/** What stands above, or in place of, an answer that is late or failed. */
export function Pending({ of: { problem, waiting, share, answer } }: { of: Asked<unknown> }) {
  if (problem !== undefined)
    return (
      <p class="notice problem" role="alert">
        {problem}
      </p>
    );
  if (!waiting || (answer !== undefined && share === undefined)) return null;
  return (
    <p class="pending" role="status">
      <progress value={share} /> Reading{share === undefined ? "…" : `: ${percent(share, 1)}`}
    </p>
  );
}

export function Card({ title, kind = "", children }: { title: string; kind?: string; children: ComponentChildren }) {
  return (
    <section class={`card ${kind}`} aria-label={title}>
      <h2>{title}</h2>
      <div class="card-body">{children}</div>
    </section>
  );
}

export function Stat({ label, value, children }: { label: string; value: string; children?: ComponentChildren }) {
  return (
    <div class="stat">
      <dt>{label}</dt>
      <dd>
        <b>{value}</b>
        <span class="muted">{children}</span>
      </dd>
    </div>
  );
}

export function StatusBadge({ status }: { status: Status }) {
  return <span class={`badge ${status}`}>{status}</span>;
}

export function Hidden({ when }: { when: boolean }) {
  return when ? (
    <span class="badge" title="Never shown to the policy">
      hidden
    </span>
  ) : null;
}

export function Reward({ value, failed, threshold }: { value: number | null; failed: boolean; threshold: number }) {
  const tone = failed ? "failed" : value !== null && value >= threshold ? "passed" : "low";
  return <span class={`reward ${tone}`}>{failed ? "error" : score(value)}</span>;
}

/** A link that keeps the focus when it has nowhere to go. */
export function Step({ id, href, children }: { id?: string; href: string | false; children: ComponentChildren }) {
  return (
    <button type="button" id={id} aria-disabled={href === false} onClick={() => href && location.assign(href)}>
      {children}
    </button>
  );
}
