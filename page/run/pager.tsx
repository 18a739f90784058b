import { count } from "../../src/analysis/report/text.js";
import { FILTERS } from "../../src/analysis/view/portable/select.js";
import type { Slice } from "../../src/analysis/view/portable/shapes.js";
import { linkWith } from "../address.js";
import { follow, useKeys } from "../keys.js";
import { Step } from "../parts.js";
import type { RunProps } from "./props.js";

export function Pager({ slice, size, params }: { slice: Slice<unknown>; size: number; params: URLSearchParams }) {
  const { items, total, next } = slice;
  const from = Number(params.get("from"));
  const last = Math.max(0, Math.ceil(total / size) - 1) * size;
  useKeys({ n: follow("next-page"), p: follow("previous-page") });
  return (
    <nav class="pager" aria-label="Pages">
      <span role="status">
        {items.length > 0 ? `${count(from + 1)}–${count(from + items.length)}` : "0"} of {count(total)}
      </span>
      <Step href={from > 0 && linkWith({ from: null })}>First</Step>
      <Step id="previous-page" href={from > 0 && linkWith({ from: Math.min(last, Math.max(0, from - size)) || null })}>
        Previous
      </Step>
      <Step id="next-page" href={next !== null && linkWith({ from: next })}>
        Next
      </Step>
      <Step href={next !== null && linkWith({ from: last })}>Last</Step>
    </nav>
  );
}

export function Nothing({ run, params }: RunProps) {
  const filtered = [...FILTERS, "search"].some((name) => params.has(name));
  return (
    <p class="empty">
      {filtered ? "No rollout matches" : "There are no rollouts here"}
      {run.status === "running" ? " yet." : "."}
      {params.get("outcome") === "failed" && ' A failure is an error. Wrong answers are under "Not passed".'}
    </p>
  );
}
