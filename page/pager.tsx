import { count } from "../src/analysis/report/text.js";
import type { Slice } from "../src/analysis/view/portable/shapes.js";
import { linkWith, replaceWith } from "./address.js";
import { follow, useKeys } from "./keys.js";
import { Step } from "./parts.js";
import type { TurnPage } from "./stepping.js";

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

/** Turns the page under `j` and `k`. It does not fill the history, as stepping does not. */
export function pageTurner(slice: Slice<unknown>, size: number, params: URLSearchParams): TurnPage {
  const from = Number(params.get("from"));
  return (step) => {
    if (step > 0 ? slice.next === null : from === 0) return false;
    replaceWith({ from: step > 0 ? slice.next : Math.max(0, from - size) || null });
    return true;
  };
}
