import { useEffect } from "preact/hooks";
import { count, counted, figure } from "../src/analysis/report/text.js";
import type { ListedRun, RunList } from "../src/analysis/view/portable/shapes.js";
import { linkTo, replaceWith } from "./address.js";
import { useAnswer } from "./ask.js";
import { Field } from "./field.js";
import { useKeys } from "./keys.js";
import { report } from "./offline.js";
import { moment, Notices, Pending, range, StatusBadge, Step } from "./parts.js";

const POLL_MS = 2000;

/** Where the page opens if the folder is a matrix's, or holds only one run. */
function shortcutOf({ runs, unreadable }: RunList): string | undefined {
  if (runs.some(({ matrix }) => matrix === ".")) return linkTo({ view: "leaderboard", matrix: "." });
  const [lone] = runs.length === 1 && unreadable.length === 0 ? runs : [];
  return lone && linkTo({ run: lone.name });
}

export function RunsScreen({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("runs", new URLSearchParams(), {
    againInMs: ({ runs }) => (runs.some((run) => run.share_read < 1) ? 100 : POLL_MS),
  });
  useKeys({ "/": () => document.getElementById("find")?.focus() });
  const list = asked.answer;
  const shortcut = list && params.size === 0 ? shortcutOf(list) : undefined;
  useEffect(() => {
    if (shortcut) location.replace(shortcut);
  }, [shortcut]);
  if (!list || shortcut) return <Pending of={asked} />;
  const matrices = [...new Set(list.runs.flatMap(({ matrix }) => matrix ?? []))];
  const find = params.get("find")?.toLowerCase() ?? "";
  const shown = list.runs.filter((run) => `${run.name} ${run.env_id} ${run.model}`.toLowerCase().includes(find));
  const picks = params.getAll("pick");
  const picked = list.runs.filter(({ name }) => picks.includes(name));
  const [b, a] = picked;
  // With nothing ticked, the runs that are shown are ranked. A feed's record has no rank.
  const rankable = shown.filter(({ method }) => method !== "batches");
  const rankedNames = (picked.length === 0 && find !== "" ? rankable : picked).map(({ name }) => name);
  const canRank = find === "" || rankedNames.length > 0;
  return (
    <>
      <div class="heading">
        <h1>Runs</h1>
        <span class="muted">{list.folder}</span>
      </div>
      <Pending of={asked} />
      <Notices list={list.notices} />
      {list.runs.length === 0 ? (
        <p class="empty">
          No runs here yet. Try <code>rollpool eval wordle -m baseline</code>: a run appears as soon as it starts.
        </p>
      ) : (
        !report && (
          <div class="toolbar">
            <Field name="find" label="Find a run" type="search" />
            <Step href={picked.length === 2 && linkTo({ view: "compare", a: a?.name ?? "", b: b?.name ?? "" })}>
              Compare
            </Step>
            <Step href={picked.length >= 2 && linkTo({ view: "trends", pick: picked.map(({ name }) => name) })}>
              Plot
            </Step>
            <Step href={canRank && linkTo({ view: "leaderboard", pick: rankedNames })}>Leaderboard</Step>
            <span class="muted">
              {picked.length > 0
                ? `${count(picked.length)} ticked`
                : "Tick two runs to compare, or more to plot or rank."}
            </span>
          </div>
        )
      )}
      {matrices.map((matrix) => (
        <p key={matrix} class="side">
          <span class="badge">matrix</span>{" "}
          <a href={linkTo({ view: "leaderboard", matrix })}>Leaderboard of {matrix === "." ? "this folder" : matrix}</a>
        </p>
      ))}
      {list.runs.length > 0 && shown.length === 0 && <p class="empty">No run matches.</p>}
      {[...new Set(shown.map((run) => run.env_id))].map((env) => (
        <Environment key={env} env={env} runs={shown.filter((run) => run.env_id === env)} picks={picks} />
      ))}
      <Notices tone="warning" list={list.unreadable.map(({ name, problem }) => `Cannot show ${name}: ${problem}`)} />
    </>
  );
}

function Environment({ env, runs, picks }: { env: string; runs: ListedRun[]; picks: string[] }) {
  const toggle = (name: string): void =>
    replaceWith({ pick: picks.includes(name) ? picks.filter((one) => one !== name) : [...picks, name], view: "runs" });
  const isPart = (run: ListedRun): boolean => runs.some(({ name }) => name === run.merged_into);
  const wholes = runs.filter((run) => !isPart(run));
  const partsOf = ({ name }: ListedRun): ListedRun[] =>
    runs.filter((run) => run.merged_into === name).sort((a, b) => (a.shard?.index ?? 0) - (b.shard?.index ?? 0));
  return (
    <section aria-label={env}>
      <div class="heading">
        <h2>{env}</h2>
        <span class="muted">{counted(wholes.length, "run")}</span>
        {!report && wholes.filter((run) => run.status === "finished" && run.method !== "batches").length > 1 && (
          <a href={linkTo({ view: "trends", env })}>Plot over runs</a>
        )}
      </div>
      <div class="sheet">
        <table class="runs">
          <thead>
            <tr>
              <th>Run</th>
              <th>Model</th>
              <th>Started</th>
              <th class="number">Rollouts</th>
              <th class="number">Errors</th>
              <th class="number">Reward</th>
              <th class="number">95% interval</th>
            </tr>
          </thead>
          <tbody>
            {wholes
              .flatMap((whole) => [whole, ...partsOf(whole)])
              .map((run) => (
                <tr key={run.name} class={isPart(run) ? "part" : undefined}>
                  <td title={run.name}>
                    {!report && (
                      <input
                        type="checkbox"
                        aria-label={`Pick ${run.name}`}
                        checked={picks.includes(run.name)}
                        onChange={() => toggle(run.name)}
                      />
                    )}
                    {run.status !== "finished" && <StatusBadge status={run.status} />}
                    {run.shard && (
                      <span class="badge">
                        shard {run.shard.index}/{run.shard.count}
                      </span>
                    )}
                    <a href={linkTo({ run: run.name })}>{run.name}</a>
                  </td>
                  <td title={run.model ?? ""}>{run.model ?? "–"}</td>
                  <td class="muted">{moment(run.created_at)}</td>
                  <td class="number">
                    {count(run.num_rollouts)}
                    {run.status !== "finished" && run.num_planned !== null && (
                      <span class="muted"> of {count(run.num_planned)}</span>
                    )}
                  </td>
                  <td class={run.num_errors > 0 ? "number bad" : "number muted"}>{count(run.num_errors)}</td>
                  <td class="number">
                    <b>{figure(run.avg_reward)}</b>
                  </td>
                  <td class="number muted">{range(run.interval)}</td>
                </tr>
              ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}
