import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { scratchDir } from "../support/scratch.js";
import { MARKUP, openPage, saveRun } from "./support.js";

function embeddedIn(path: string) {
  return JSON.parse(/id="report">(.*?)<\/script>/s.exec(readFileSync(path, "utf8"))[1]);
}

test("writes one file that makes no request, and shows markup as text", async (context) => {
  const cwd = scratchDir();
  await saveRun(join(cwd, "before"), { wrong: (row) => row > 1 });
  await saveRun(join(cwd, "after"));
  const { stdout } = await runCli(["report", "after", "--baseline", "before", "-o", "out/pr.html"], { cwd });
  expect(stdout).toBe("Wrote out/pr.html and out/pr.md\n");
  expect(readFileSync(join(cwd, "out/pr.md"), "utf8")).toMatch(/0\.727.*\+0\.545/s);
  const url = pathToFileURL(join(cwd, "out/pr.html")).href;
  const { page, requests, link, text, rows } = await openPage(context, url, { offline: true });
  await link("Failures").click();
  await rows().toEqual(["5-0", "5-1"]);
  await link("All").click();
  await page.getByLabel("Search transcripts").fill("</script>");
  await rows().toHaveLength(6);
  await link("7-0").click();
  expect(await page.locator(".assistant > .prose").textContent()).toBe(MARKUP);
  await link("Comparison").click();
  await text(".stats").toContain("+0.545");
  await link("0 in A").first().click();
  await text("main").toMatch(/Group 2.*<b>bold/s);
  expect(await page.evaluate("window.ran")).toBeUndefined();
  expect(requests).toEqual([url]);
});

test("compares with a baseline that was kept without its results", async (context) => {
  const cwd = scratchDir();
  await saveRun(join(cwd, "before"), { wrong: (row) => row > 1 });
  await saveRun(join(cwd, "after"));
  for (const name of ["results.jsonl", "run.json"]) rmSync(join(cwd, "before", name));
  const { stdout, stderr } = await runCli(["report", "after", "--baseline", "before", "--markdown", "-"], { cwd });
  expect(stdout).toMatch(/0\.727.*\+0\.545/s);
  expect(stderr).toContain("Baseline: There is no results.jsonl");
  const { page, link, text } = await openPage(context, pathToFileURL(join(cwd, "after/report.html")).href);
  await link("Comparison").click();
  await page.locator(".moved .whole-row").first().click();
  await text(".pair").toMatch(/There is no group 2 here.*Double 2\./s);
  const ranked = await runCli(["report", "after", "before", "--markdown", "-"], { cwd });
  expect(ranked.stdout).toMatch(/Leaderboard.*0\.733.*0\.200/s);
});

test("carries its libraries' licences, and leaves the run sound and resumable", async () => {
  const cwd = scratchDir();
  await saveRun(join(cwd, "run"));
  expect((await runCli(["report", "run"], { cwd })).stdout).toBe("Wrote run/report.html and run/report.md\n");
  expect(readFileSync(join(cwd, "run/report.html"), "utf8")).toMatch(/preact\s+The MIT.*uplot\s+The MIT/s);
  expect(embeddedIn(join(cwd, "run/report.html")).runs[0].view).toMatchObject({
    notices: [],
    metadata: { path_to_save: null },
  });
  expect((await runCli(["audit", "run"], { cwd })).status).toBe(0);
  const { metadata } = await saveRun(join(cwd, "run"), { broken: () => false }, { resume: true });
  expect(metadata).toMatchObject({ num_errors: 0, num_resumed: 22 });
});

test("keeps failures and an even spread of a larger run, and says what it left out", async () => {
  const cwd = scratchDir();
  await saveRun(join(cwd, "run"), { rows: 16 });
  const { stdout, stderr } = await runCli(["report", "run", "--max-rollouts", "11", "--markdown", "-"], { cwd });
  const [{ view, rollouts }] = embeddedIn(join(cwd, "run/report.html")).runs;
  expect(rollouts.map(({ result }) => result.row)).toEqual([0, 0, 4, 4, 5, 5, 8, 8, 12, 12]);
  expect(view.metadata.num_rollouts).toBe(32);
  expect(view.notices).toEqual([expect.stringContaining("holds 10 of 32 rollouts")]);
  expect(stderr).toContain(view.notices[0]);
  expect(stdout).toMatch(/^#.*32 rollouts/s);
  expect(readdirSync(join(cwd, "run"))).not.toContain("report.md");
});

test("stays near 20 MiB however long the replies are", async () => {
  const cwd = scratchDir();
  const dataset = Array.from({ length: 8 }, (_, row) => ({ question: String(row) }));
  const env = await loadEnvironment(new SingleTurnEnv({ dataset, baseline: () => "<".repeat(2 ** 19) }));
  await env.evaluate({ model: "baseline", runDir: join(cwd, "run") });
  await env.close();
  expect((await runCli(["report", "run"], { cwd })).stderr).toContain("holds 3 of 8 rollouts");
  expect(statSync(join(cwd, "run/report.html")).size).toBeLessThan(21 * 2 ** 20);
});

test("says so in both files when the run is not finished", async () => {
  const cwd = scratchDir();
  const stop = new AbortController();
  const script = { before: (row) => row === 3 && stop.abort() };
  await expect(saveRun(join(cwd, "run"), script, { signal: stop.signal, maxConcurrent: 2 })).rejects.toThrow();
  await runCli(["report", "run"], { cwd });
  expect(embeddedIn(join(cwd, "run/report.html")).runs[0].view.notices[0]).toContain("6 of 24 rollouts");
  expect(readFileSync(join(cwd, "run/report.md"), "utf8")).toContain("not finished");
});

test.for([
  [["nowhere"], /nowhere is not a run directory/],
  [["runs"], /runs is not a run, but holds 1 run\. Name one, such as runs.one\./],
  [["runs/one", "--baseline", "nowhere"], /nowhere is not a run directory/],
  [["runs/one", "nowhere"], /nowhere is not a run directory/],
  [["runs/one", "runs", "--baseline", "runs/one"], /--baseline is for a report of one run/],
  [["runs/one", "--by", "colour"], /Cannot break the figures down by "colour"/],
  [["runs/one", "runs", "--by", "colour"], /Cannot break the figures down by "colour"/],
  [["runs/one", "-o", "runs/one/results.jsonl"], /--output must be a \.html file/],
  [["runs/one", "-o", "runs/one/run.json/x.html"], /Cannot write to/],
])("refuses %j, and writes nothing", async ([args, message]) => {
  const cwd = scratchDir();
  await saveRun(join(cwd, "runs/one"), { rows: 2 });
  const before = readdirSync(cwd, { recursive: true });
  expect(await runCli(["report", ...args], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(message),
  });
  expect(readdirSync(cwd, { recursive: true })).toEqual(before);
});
