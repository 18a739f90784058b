import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { duration } from "../../dist/src/analysis/report/text.js";
import { pack, unpack } from "../../dist/src/analysis/view/portable/packing.js";
import { startBenchmarks } from "../compare/benchmarks.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { IMAGE, saveLongRun } from "./long-run.js";
import { addressOf, MARKUP, openPage, saveRun, startView } from "./support.js";

const KINDS = ["live", "offline"] as const;

test.for(KINDS)(
  "ranks runs, breaks them down, and leads to the rollouts behind a figure: %s",
  async (kind, context) => {
    const parent = scratchDir();
    const save = await startBenchmarks();
    await save("strong", { maths: "1111111111", words: "1111111100" }, { parent });
    await save(MARKUP, { maths: "000000000t", words: "111111111x" }, { parent });
    const url = await addressOf(kind, parent, ["run-1", "run-2"]);
    const { page, link, text, rows } = await openPage(context, url);
    if (kind === "live") await page.getByRole("button", { name: "Leaderboard" }).click();
    const ranking = "[aria-label=Ranking]";
    await text(`${ranking} thead`).toMatch(/Rank\s+Model\s+Mean\s+maths\s+words\s+Errors\s+Truncated\s+Cost/);
    await text(`${ranking} tbody tr:first-child`).toMatch(/^1\s+strong\s+0\.900 ±.*1\.000 ±.*0\.800 ±.*0\s+0\s/s);
    await text(`${ranking} tbody tr:last-child`).toMatch(/^2\s+<b>bold.*0\.500\*.*▾ 0\.000.*1\.000\*.*1 5%\s+1 5%/s);
    await text("[aria-label=Gaps] tbody").toMatch(
      /strong over <b>.*\+0\.444.*19\s+clear \(p < 0\.001\)\s+maths \+1\.000/s,
    );
    expect(await page.content()).not.toContain(parent);

    await page.getByLabel("Break down by").selectOption("task");
    await text("[aria-label='By task'] tbody").toMatch(/t0\s+10\s+0\.900.*0\.500.*t1\s+10\s+0\.900.*0\.444/s);
    await page.locator("[aria-label='By task'] tr:last-child a").first().click();
    await rows().toEqual([1, 3, 5, 7, 9, 11, 13, 15, 17, 19].map((group) => `${group}-0`));
    await link("Breakdown").click();
    await text(".breakdown tbody").toMatch(/t0\s+10\s+0\s+0\.900.*t1\s+10\s+0\s+0\.900/s);
    await page.goBack();
    await page.goBack();

    await link("Compare").click();
    await text("h1").toBe("B scores lower");
    await page.getByLabel("Break down by").selectOption("task");
    await text("[aria-label='Reward by task'] tbody").toMatch(/t0.*10\s+0\.900\s+0\.500\s+-0\.400.*t1.*9\s/s);
    expect(await page.evaluate("window.ran")).toBeUndefined();
  },
);

test("opens a matrix's folder on its leaderboard", async (context) => {
  const cwd = scratchDir();
  const { baseUrl } = await startModel(({ body }) => (body.model === "knows" ? "#### 2" : "#### 3"));
  writeFileSync(join(cwd, "rows.jsonl"), `{"question":"1 + 1?","answer":"2"}\n`);
  const flags = ["-a", '{"dataset":"rows.jsonl"}', "--matrix", "guesses,knows", "-b", baseUrl, "-w", "0"];
  expect(await runCli(["eval", "gsm8k", ...flags, "--run-dir", "out/check"], { cwd })).toMatchObject({ status: 0 });
  const { page, link, text } = await openPage(context, (await startView(join(cwd, "out/check"))).url);
  await text("td.model").toMatch(/^knows\s+guesses\s*$/);
  await page.goto((await startView(join(cwd, "out"))).url);
  await link("Leaderboard of check").click();
  await text("td.model").toMatch(/^knows\s+guesses\s*$/);
  rmSync(join(cwd, "out/check/guesses"), { recursive: true });
  await text(".notice").toContain("guesses has no row");
});

test("names a source that fell while the whole did not", async (context) => {
  const parent = scratchDir();
  const save = await startBenchmarks();
  await save("old", { small: "11111111", large: "0000000011111111" }, { parent });
  await save("new", { small: "00000000", large: "1111111111111111" }, { parent });
  const { text } = await openPage(context, `${(await startView(parent)).url}#view=compare&a=run-1&b=run-2`);
  await text("h1").toBe("No clear difference overall, but B is clearly worse in small");
});

test.for(KINDS)("groups failures by cause, and lists those of one: %s", async (kind, context) => {
  const cwd = scratchDir();
  const endings = ["the disk is full", "the key has expired", MARKUP];
  const grade = ({ info: { row } }) => {
    throw new Error(`${"The grading service could not be used. ".repeat(12)}Job ${row} ended: ${endings[row % 3]}`);
  };
  const dataset = Array.from({ length: 7 }, (_, row) => ({ question: String(row), info: { row } }));
  const env = await loadEnvironment(new SingleTurnEnv({ dataset, baseline: () => "Yes.", rubric: { grade } }));
  await env.evaluate({ model: "baseline", runDir: join(cwd, "run") });
  await env.close();
  const { page, text, rows } = await openPage(context, await addressOf(kind, cwd, ["run"]));
  await text(".causes a").toMatch(/^3\s.*disk is full\s+2\s.*key has expired\s+2\s.*<b>bold/s);
  await text(".rollouts tr:nth-child(2) .bad").toContain("the key has expired");
  await page.locator(".causes a").nth(1).click();
  await rows().toEqual(["1-0", "4-0"]);
});

test("gives pass@k and pass^k for each source, and the whole time of a resumed run", async (context) => {
  const dir = join(scratchDir(), "run");
  await saveRun(dir, {}, { rolloutsPerExample: 4 });
  const { metadata } = await saveRun(dir, { broken: () => false }, { resume: true, rolloutsPerExample: 4 });
  const { link, text } = await openPage(context, (await startView(dir)).url);
  expect(metadata.timing.earlier_ms).toBeGreaterThan(0);
  await text(".stats").toContain(
    `${duration(metadata.timing.earlier_ms + metadata.timing.total_ms)}resumed, all parts`,
  );
  await text(".rates").toMatch(/pass@2\s*0\.750\s+pass\^2\s*0\.750\s+pass\^3\s*0\.750\s+pass@4\s*0\.750\s+pass\^4/);
  await link("Breakdown").click();
  await text(".breakdown thead").toMatch(/pass@1\s+pass@2\s+pass@4\s+pass\^2\s+pass\^3\s+pass\^4/);
  await text(".breakdown tbody").toMatch(/early\s+6\s+0\s+0\.833\s+0\.167(\s+0\.833){6}\s+late.*(\s+0\.667){6}/s);
});

test("a report holds a group's image once", async () => {
  const cwd = scratchDir();
  await saveLongRun(join(cwd, "run"));
  await runCli(["report", "run"], { cwd });
  expect(readFileSync(join(cwd, "run/report.html"), "utf8").split(IMAGE)).toHaveLength(2);
});

test("no text of a run can pass for a reference to an image", () => {
  const value = { texts: [IMAGE, "\u00000", "\0", "0", IMAGE, MARKUP], "\u00000": 1 };
  expect(unpack(pack(value))).toEqual(value);
});
