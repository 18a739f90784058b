import type { ComponentChildren } from "preact";
import { count, counted } from "../../src/analysis/report/text.js";
import { FILTERS, SELECTION } from "../../src/analysis/view/portable/select.js";
import { hasSieve, SIEVES } from "../../src/analysis/view/portable/sieve.js";
import { only } from "../address.js";
import { useAnswer } from "../ask.js";
import { report } from "../offline.js";
import { Pager, pageTurner } from "../pager.js";
import { Pending } from "../parts.js";
import type { TurnPage } from "../stepping.js";
import { following, type RunProps } from "./props.js";
import { type Listed, type ListRoute, MAX_MATCHES, useSearch } from "./search.js";

const SEARCH = ["run", ...SELECTION, ...SIEVES, "by"];

interface Props<Route extends ListRoute> extends RunProps {
  route: Route;
  pageSize: number;
  /** Draws the rollouts, if there are any. */
  children: (items: Listed<Route>[], turnPage: TurnPage) => ComponentChildren;
}

/** The rollouts that the filters and the search select, for the table or the timeline. */
export function RolloutList<Route extends ListRoute>(props: Props<Route>) {
  const { run, params } = props;
  if (!hasSieve(params)) return <Pages {...props} />;
  return <Matches key={`${following(run).version} ${only(params, SEARCH)}`} {...props} />;
}

function Pages<Route extends ListRoute>({ run, params, route, pageSize, children }: Props<Route>) {
  const asked = useAnswer(route, only(params, ["run", ...SELECTION, "from"]), following(run));
  const slice = asked.answer;
  return (
    <div class="list" aria-busy={asked.waiting}>
      <Pending of={asked} />
      {slice && <Pager slice={slice} size={pageSize} params={params} />}
      {slice && slice.items.length > 0 && children(slice.items, pageTurner(slice, pageSize, params))}
      {slice?.items.length === 0 && <Nothing {...{ run, params }} />}
    </div>
  );
}

function Matches<Route extends ListRoute>({ run, params, route, pageSize, children }: Props<Route>) {
  const { rows, searched, total, problem, busy, ended, stop, more } = useSearch(route, only(params, SEARCH), pageSize);
  const mayGoOn = (!ended || run.status === "running") && rows.length < MAX_MATCHES;
  const findMore: TurnPage = (step) => {
    if (step < 0 || ended || !mayGoOn) return false;
    more();
    return true;
  };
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
      {rows.length > 0 && children(rows, findMore)}
      {rows.length === 0 && ended && <Nothing {...{ run, params }} />}
    </div>
  );
}

function Nothing({ run, params }: RunProps) {
  const filtered = [...FILTERS, ...SIEVES].some((name) => params.has(name));
  return (
    <p class="empty">
      {filtered ? "No rollout matches" : "There are no rollouts here"}
      {run.status === "running" ? " yet." : "."}
      {report && params.has("batch") && ' A report may hold only some batches. "rollpool view" shows them all.'}
      {params.get("outcome") === "failed" && ' A failure is an error. Wrong answers are under "Not passed".'}
    </p>
  );
}
