import { count, percent } from "../../src/analysis/report/text.js";
import type { RunView } from "../../src/analysis/view/portable/shapes.js";
import { linkWith, only } from "../address.js";
import { useAnswer } from "../ask.js";
import { useKeys } from "../keys.js";
import { report } from "../offline.js";
import { moment, Notices, Pending, StatusBadge } from "../parts.js";
import { Batches } from "./batches.js";
import { BreakdownTab } from "./breakdown.js";
import { Causes } from "./causes.js";
import { Filters } from "./filters.js";
import { Group } from "./group.js";
import { RolloutPane } from "./rollout-pane.js";
import { Settings } from "./settings.js";
import { Summary } from "./summary.js";
import { RolloutTable } from "./table.js";
import { Timeline } from "./timeline.js";

const LIVE_POLL_MS = 1000;
/** A finished run may be resumed. */
const IDLE_POLL_MS = 3000;
const TABS = { rollouts: "Rollouts", breakdown: "Breakdown", timeline: "Timeline", settings: "Settings" };

function againInMs({ status, share_read }: RunView): number {
  return share_read < 1 ? 0 : status === "running" ? LIVE_POLL_MS : IDLE_POLL_MS;
}

export function RunScreen({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("run", only(params, ["run"]), { againInMs });
  const run = asked.answer;
  useKeys({
    Escape: () => location.assign(linkWith(params.has("group") ? { group: null, member: null } : { rollout: null })),
  });
  if (!run) return <Pending of={asked} />;
  const { metadata, status } = run;
  const tab = Object.keys(TABS).find((name) => name === params.get("tab")) ?? "rollouts";
  const isFeed = metadata.method === "batches";
  const props = { run, params };
  return (
    <>
      <div class="heading">
        <h1>
          {metadata.env_id} <span class="muted">with</span>{" "}
          {metadata.scripted_policy ? "its scripted policy" : (metadata.model ?? "no model")}
        </h1>
        {isFeed && <span class="badge">feed</span>}
        <StatusBadge status={status} />
        <span class="muted">{moment(metadata.created_at)}</span>
        {status !== "finished" && run.num_planned !== null && <Progress run={run} planned={run.num_planned} />}
      </div>
      <Pending of={asked} />
      <Notices list={run.notices} />
      {params.has("group") ? (
        <Group {...props} />
      ) : (
        <>
          {isFeed && <Batches key={run.name} {...props} />}
          <Summary {...props} />
          {metadata.num_errors > 0 && <Causes {...props} />}
          <nav class="tabs" aria-label="Views">
            {Object.entries(TABS).map(([name, label]) => (
              <a
                key={name}
                href={linkWith({ tab: name === "rollouts" ? null : name, from: null })}
                aria-current={name === tab ? "page" : undefined}
              >
                {label}
              </a>
            ))}
          </nav>
          {tab === "settings" ? (
            <Settings metadata={metadata} />
          ) : tab === "breakdown" ? (
            <BreakdownTab {...props} />
          ) : (
            <>
              <Filters {...props} />
              <div class={params.has("rollout") ? "panes split" : "panes"}>
                {tab === "timeline" ? <Timeline {...props} /> : <RolloutTable {...props} />}
                {params.has("rollout") && <RolloutPane {...props} />}
              </div>
            </>
          )}
        </>
      )}
    </>
  );
}

function Progress({ run: { metadata, share_read, status }, planned }: { run: RunView; planned: number }) {
  return (
    <span class="muted">
      <progress value={metadata.num_rollouts} max={planned} aria-label="Saved rollouts" />{" "}
      {count(metadata.num_rollouts)} of {count(planned)}
      {share_read < 1 && `; ${percent(share_read, 1)} of the journal read`}
      {share_read === 1 && status === "stopped" && !report && "; resume it with --resume"}
    </span>
  );
}
