import { count, counted } from "../../src/analysis/report/text.js";
import { PAGE_SIZE } from "../../src/analysis/view/portable/rollouts.js";
import { SELECTION } from "../../src/analysis/view/portable/select.js";
import { only } from "../address.js";
import { useAnswer } from "../ask.js";
import { Pending } from "../parts.js";
import { Nothing, Pager } from "./pager.js";
import { following, type RunProps } from "./props.js";
import { Rows } from "./rows.js";
import { MAX_MATCHES, useSearch } from "./search.js";

export function RolloutTable({ run, params }: RunProps) {
  const question = only(params, ["run", ...SELECTION, "search"]);
  return params.get("search") ? (
    <Matches key={`${following(run).version} ${question}`} {...{ run, params, question }} />
  ) : (
    <Pages {...{ run, params }} />
  );
}

function Pages({ run, params }: RunProps) {
  const asked = useAnswer("rollouts", only(params, ["run", ...SELECTION, "from"]), following(run));
  const slice = asked.answer;
  return (
    <div class="list" aria-busy={asked.waiting}>
      <Pending of={asked} />
      {slice && <Pager slice={slice} size={PAGE_SIZE} params={params} />}
      {slice && slice.items.length > 0 && <Rows {...{ run, params }} rows={slice.items} />}
      {slice?.items.length === 0 && <Nothing {...{ run, params }} />}
    </div>
  );
}

function Matches({ run, params, question }: RunProps & { question: URLSearchParams }) {
  const { rows, searched, total, problem, busy, ended, stop, more } = useSearch(question);
  const mayGoOn = (!ended || run.status === "running") && rows.length < MAX_MATCHES;
  return (
    <div class="list">
      <Pending of={{ waiting: false, problem }} />
      <div class="pager">
        <span role="status">
          {busy && <progress value={total && searched / total} />}{" "}
          {total === undefined
            ? "Nothing searched yet"
            : `${count(rows.length)} found in ${ended ? "" : `${count(searched)} of `}${counted(total, "rollout")}`}
          {rows.length >= MAX_MATCHES && ". Narrow the search to see others."}
        </span>
        {(busy || mayGoOn) && (
          <button type="button" onClick={busy ? stop : more}>
            {busy ? "Stop" : ended ? "Search again" : "Find more"}
          </button>
        )}
      </div>
      {rows.length > 0 && <Rows {...{ run, params, rows }} />}
      {rows.length === 0 && ended && <Nothing {...{ run, params }} />}
    </div>
  );
}
