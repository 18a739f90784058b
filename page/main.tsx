import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/tables.css";
import "./styles/summary.css";
import "./styles/transcript.css";
import "./styles/charts.css";
import "./styles/leaderboard.css";
import { render } from "preact";
import { useEffect } from "preact/hooks";
import { type Changes, linkTo, useParams } from "./address.js";
import { CompareScreen } from "./compare/screen.js";
import { escapeAllText } from "./escapes.js";
import { Header } from "./header.js";
import { LeaderboardScreen } from "./leaderboard/screen.js";
import { report } from "./offline.js";
import { RunScreen } from "./run/screen.js";
import { RunsScreen } from "./runs.js";
import { TrendsScreen } from "./trends.js";

function screenOf(params: URLSearchParams) {
  const [run, view] = [params.get("run"), params.get("view")];
  if (run !== null) return { title: run, body: <RunScreen key={run} params={params} /> };
  if (view === "compare") return { title: "Compare", body: <CompareScreen params={params} /> };
  if (view === "leaderboard") return { title: "Leaderboard", body: <LeaderboardScreen params={params} /> };
  if (view === "trends") return { title: "Over runs", body: <TrendsScreen params={params} /> };
  return { title: undefined, body: <RunsScreen params={params} /> };
}

function App() {
  const { title, body } = screenOf(useParams());
  useEffect(() => {
    document.title = `${title ?? "Runs"} · rollpool`;
    scrollTo(0, 0);
  }, [title]);
  return (
    <>
      <Header title={title} />
      <main>{body}</main>
    </>
  );
}

if (report && location.hash.length <= 1) {
  const { boards, runs, by } = report;
  const first: Changes =
    boards.length > 0 ? { view: "leaderboard" } : { run: runs[0]?.view.name ?? null, tab: by && "breakdown" };
  location.replace(linkTo({ ...first, by }));
}
escapeAllText();
render(<App />, document.body.appendChild(document.createElement("div")));
