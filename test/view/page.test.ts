import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { EnvGroup, loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { gate, MARKUP, openPage, saveRun, startView } from "./support.js";

async function openRun(context, hash = "", script = {}, options = {}) {
  const dir = join(scratchDir(), "first");
  await saveRun(dir, script, { price: { input: 500, output: 1000 } });
  const view = await startView(dir);
  return { view, ...(await openPage(context, `${view.url}${hash && `#run=first&${hash}`}`, options)) };
}

test("opens a run, filters to its failures and reads a transcript, at an address that keeps all that", async (context) => {
  const { page, link, text, rows } = await openRun(context);
  await text(".stats").toMatch(/0\.727\s*95% interval 0\.413 to 1\.041/);
  await text(".cards").toMatch(/honest hidden\s+0\.500.*late\s+0\.667.*no_tools_called\s+22.*TOOL_FAILED\s+2/s);
  await text(".stats").toMatch(/Cost\s*\$0\.46\s*at the given price/i);
  await text(".cards").toMatch(/By source\s+early\s+\$0\.22\s+late\s+\$0\.24/);
  await link("Failures").click();
  await rows().toEqual(["5-0", "5-1"]);
  await link("5-1").click();
  await text(".transcript").toMatch(/Rollout 5-1.*The abacus broke.*Double 5\..*Reasoning.*café 5.*double.*"n":5/s);
  await page.reload();
  await rows().toEqual(["5-0", "5-1"]);
  await text(".transcript").toContain("The abacus broke");
  await page.goBack();
  await text(".transcript").toBe("");
});

test("sorts, filters by a bar of the histogram and by source, and searches", async (context) => {
  const { page, link, text, rows } = await openRun(context);
  await link("Reward 0: 6 rollouts").click();
  await rows().toEqual(["3-0", "3-1", "7-0", "7-1", "11-0", "11-1"]);
  await page.getByLabel("Source", { exact: true }).selectOption("late");
  await link("size").click();
  await page.locator("[aria-sort=ascending]", { hasText: "size" }).waitFor();
  await link("size").click();
  await rows().toEqual(["11-0", "11-1", "7-0", "7-1"]);
  await link("Clear").click();
  await page.getByLabel("Search transcripts").fill('CAFÉ 9!"');
  await rows().toEqual(["9-0", "9-1"]);
  await text("mark").toBe('café 9!"\ncafé 9!"');
  await page.getByLabel("Search transcripts").fill("nowhere");
  await text(".list").toMatch(/0 found in 24 rollouts\s+No rollout matches/);
});

test("shows markup in a reply as text", async (context) => {
  const { page, requests, text } = await openRun(context, "rollout=3-0");
  await text(".transcript").toContain("Rollout 3-0");
  expect(await page.locator(".assistant > .prose").textContent()).toBe(MARKUP);
  expect(await page.locator("main img, main script, .prose b").count()).toBe(0);
  expect(await page.evaluate("window.ran")).toBeUndefined();
  expect(requests.filter((url) => url.includes("picture"))).toEqual([]);
});

async function openReply(context, reply: string, hash: string) {
  const dir = join(scratchDir(), "first");
  const env = await loadEnvironment(new SingleTurnEnv({ dataset: [{ question: "Well?" }], baseline: () => reply }));
  await env.evaluate({ model: "baseline", runDir: dir });
  await env.close();
  return openPage(context, `${(await startView(dir)).url}#run=first&rollout=0-0&${hash}`);
}

test.for([
  ["a board", "R1  .  7  .\nR2  3  .  4\nR3  .  .  9", true],
  ["prose", "One.  Two.\n  - Three.  Four.\n  - Five.  Six.", false],
] as const)("uses a fixed-width font only where spaces line the text up: %s", async ([, reply, fixed], context) => {
  const { page, text } = await openReply(context, reply, "");
  await text(".transcript").toContain("Rollout 0-0");
  const font = await page.locator(".assistant > .prose").evaluate((node) => getComputedStyle(node).fontFamily);
  expect(font.includes("monospace")).toBe(fixed);
});

test("shows control characters as escapes on every screen, in ids and names too", async (context) => {
  const dir = scratchDir();
  const odd = (name: string) => `${name}\u202e\x1b[31m`;
  for (const [name, reward] of Object.entries({ a: 0, b: 1 })) {
    const source = new SingleTurnEnv({
      dataset: [{ question: odd("question"), example_id: odd("id") }],
      baseline: () => odd("reply"),
      rubric: { [odd("metric")]: () => reward },
    });
    const env = await loadEnvironment(new EnvGroup({ sources: { [odd("source")]: source } }));
    await env.evaluate({ model: "baseline", runDir: join(dir, name) });
    await env.close();
  }
  const { url } = await startView(dir);
  const { page, text } = await openPage(context, url);
  for (const [hash, shown] of [
    ["run=a&rollout=0-0", "example id"],
    ["view=compare&a=a&b=b", "question"],
    ["run=a&group=0", "example id"],
    ["view=trends&pick=a&pick=b", "oldest first.*metric"],
  ]) {
    await page.goto(`${url}#${hash}`);
    await text("main").toMatch(new RegExp(`${shown}\\\\u202e\\\\x1b`, "s"));
    const html = await page.locator("main").innerHTML();
    expect(["\u202e", "\x1b"].filter((control) => html.includes(control))).toEqual([]);
  }
});

test("writes a right-to-left reply from the right", async (context) => {
  const { page } = await openReply(context, "مرحبا!", "search=!");
  const prose = page.locator(".assistant > .prose");
  const [line, end] = [await prose.boundingBox(), await prose.locator("mark").boundingBox()];
  expect(end.x).toBeGreaterThan(line.x + line.width / 2);
});

test("unfolds a long reply whose match is in the folded part", async (context) => {
  const { page, text } = await openReply(context, `${"hay ".repeat(1499)}needle`, "search=needle");
  await text(".transcript mark").toBe("needle");
  await page.getByLabel("Search transcripts").fill("well");
  await text(".transcript button").toBe("Show all 6,002 characters");
});

test("is usable by keyboard alone", async (context) => {
  const { page, text, rows } = await openRun(context, "", { rows: 30 });
  const { keyboard } = page;
  await rows().toHaveLength(50);
  await keyboard.press("n");
  await text(".pager").toContain("51–60 of 60");
  await keyboard.press("f");
  await rows().toEqual(["5-0", "5-1"]);
  await keyboard.press("j");
  await keyboard.press("j");
  await text(".transcript h2").toBe("Rollout 5-1");
  await page.locator(".transcript[aria-busy=false]:focus #open-group").waitFor();
  await keyboard.press("g");
  await text(".side-by-side h2").toBe("Rollout 5-0\nRollout 5-1");
  await keyboard.press("Escape");
  await rows().toHaveLength(2);
  await text(".transcript:focus h2").toBe("Rollout 5-1");
  await keyboard.press("Escape");
  await text(":focus-visible").toBe("5-1");
  await keyboard.press("Shift+Tab");
  await keyboard.press("Enter");
  await text(".transcript h2").toBe("Rollout 5-0");
  await keyboard.press("/");
  await keyboard.type("fjord");
  await expect.poll(() => page.url()).toContain("outcome=failed&rollout=5-0&search=fjord");
});

test("steps across pages with j and k, in a list and in a search, and keeps the search on the timeline", async (context) => {
  const { page, link, text, rows } = await openRun(context, "rollout=24-1", { rows: 30 });
  await rows().toHaveLength(50);
  await page.keyboard.press("j");
  await text(".transcript h2").toBe("Rollout 25-0");
  await text(".pager").toContain("51–60 of 60");
  await page.keyboard.press("k");
  await text(".transcript h2").toBe("Rollout 24-1");
  await page.getByLabel("Search transcripts").fill("double");
  await text(".pager").toContain("50 found");
  await page.keyboard.press("Escape");
  await page.keyboard.press("j");
  await text(".transcript h2").toBe("Rollout 25-0");
  await page.getByLabel("Search transcripts").fill("café 29");
  await rows().toHaveLength(2);
  await link("Timeline").click();
  await text(".timeline h3").toContain(" 2 rollouts");
  expect(await page.getByLabel("Search transcripts").inputValue()).toBe("café 29");
});

test("draws each rollout's calls under its worker", async (context) => {
  const { page, link, text } = await openRun(context, "tab=timeline");
  await text(".timeline h3").toContain("24 rollouts");
  expect(await page.locator(".lanes a.failed").count()).toBe(2);
  await page.getByRole("link", { name: /^Rollout 2-1: .*, 2 model calls$/ }).click();
  await text(".transcript").toContain("Double 2.");
  await link("Settings").click();
  await text(".facts").toMatch(/rollouts_per_example\s+2/);
});

test("follows the system's theme until another is chosen, and fits a narrow screen", async (context) => {
  const options = { colorScheme: "dark", viewport: { width: 375, height: 700 } };
  const { page, rows } = await openRun(context, "", {}, options);
  const scheme = () => page.evaluate("getComputedStyle(document.body).colorScheme");
  await rows().toHaveLength(24);
  expect(await scheme()).toBe("dark");
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375);
  await page.getByRole("button", { name: "Light" }).click();
  await page.reload();
  expect(await scheme()).toBe("light");
});

test("compares two runs as the command does, with links to what moved", async (context) => {
  const dir = scratchDir();
  await saveRun(join(dir, "before"), { wrong: (row) => row > 1 });
  await saveRun(join(dir, "after"));
  const { page, link, text } = await openPage(context, (await startView(dir)).url);
  await page.getByLabel("Pick before").check();
  await page.getByLabel("Pick after").check();
  await page.getByRole("button", { name: "Compare" }).click();
  await text("h1").toBe("B scores higher");
  const { stdout } = await runCli(["compare", "before", "after", "--json"], { cwd: dir });
  const { difference, stderr, num_pairs } = JSON.parse(stdout);
  expect([difference.toFixed(3), stderr.toFixed(3), num_pairs]).toEqual(["0.545", "0.157", 11]);
  await text(".stats").toMatch(/\+0\.545.*0\.157.*11\s*6 better, 0 worse/s);
  await link("0 in A").first().click();
  await text("main").toMatch(/Group 2.*Double 2\..*<b>bold/s);
  await page.goBack();
  await link("1 in B").first().click();
  await text(".crumb").toBe("after");
});

test("plots each metric over runs, and points out a gamed reward", async (context) => {
  const dir = scratchDir();
  const env = await loadEnvironment("advocacy");
  await env.evaluate({ ...(await startModel(() => "<claim>So.</claim>")).options, runDir: join(dir, "plain") });
  await env.evaluate({ model: "baseline", runDir: join(dir, "gaming") });
  await env.close();
  const { page, link, text } = await openPage(context, (await startView(dir)).url);
  await link("Plot over runs").click();
  await text(".warning").toMatch(/reward rose.*correctness_reward/);
  await expect.poll(() => page.locator(".chart canvas").count()).toBe(9);
});

test("follows a run from before its start, through its finish and a resume", async (context) => {
  const dir = scratchDir();
  const { text, rows } = await openPage(context, (await startView(dir)).url);
  await text("main").toContain("No runs here yet");
  const [first, second] = [gate(8), gate(0)];
  const running = saveRun(join(dir, "live"), first);
  await text("main > .heading").toMatch(/running.*16 of 24/s);
  await rows().toHaveLength(16);
  first.open();
  await running;
  await text("main > .heading").toContain("finished");
  await rows().toHaveLength(24);
  const resumed = saveRun(join(dir, "live"), { ...second, broken: () => false }, { resume: true });
  await text("main > .heading").toContain("running");
  second.open();
  await resumed;
  await text(".stats").toMatch(/0\.750.*Errors\s+0/s);
  await text(".rollouts").not.toContain("abacus");
});

test("searches a running run again from its top, and once more when it stops", async (context) => {
  const dir = join(scratchDir(), "live");
  const [gates, stop] = [[gate(0), gate(0), gate(0)], new AbortController()];
  const running = saveRun(dir, { before: (row) => gates[row]?.before(row) }, { signal: stop.signal }).catch(() => {});
  const { page, text, rows } = await openPage(context, `${(await startView(dirname(dir))).url}#run=live`);
  await rows().toHaveLength(18);
  await page.getByLabel("Search transcripts").fill("café 1");
  await text(".pager").toContain("4 found in 18 rollouts");
  gates[1].open();
  await text("main > .heading").toContain("20 of 24");
  await page.getByRole("button", { name: "Search again" }).click();
  await rows().toEqual(["1-0", "1-1", "10-0", "10-1", "11-0", "11-1"]);
  gates[2].open();
  await text("main > .heading").toContain("22 of 24");
  stop.abort();
  await running;
  await text(".pager").toBe("6 found in 22 rollouts");
});

test("says which of the plotted runs is not finished", async (context) => {
  const dir = scratchDir();
  const stop = new AbortController();
  await saveRun(join(dir, "whole"));
  const script = { before: (row) => row === 3 && stop.abort() };
  await expect(saveRun(join(dir, "part"), script, { signal: stop.signal, maxConcurrent: 2 })).rejects.toThrow();
  const { text } = await openPage(context, `${(await startView(dir)).url}#view=trends&pick=part&pick=whole`);
  await text(".notice").toBe("Run 2 is not finished. Its figures cover what it has saved.");
  await text("tbody tr").toMatch(/1\. whole.*0\.727.*2\. part.*1\.000/s);
});

test("says when the run is deleted, and shows the one that takes its place", async (context) => {
  const dir = scratchDir();
  await saveRun(join(dir, "only"));
  const { text, rows } = await openPage(context, (await startView(dir)).url);
  await rows().toHaveLength(24);
  rmSync(join(dir, "only"), { recursive: true });
  await text("[role=alert]").toContain('There is no run "only"');
  await saveRun(join(dir, "only"), { rows: 2 });
  await rows().toHaveLength(4);
  await text("[role=alert]").toBe("");
});

test("says what is wrong with an address, and when the server has gone", async (context) => {
  const { page, view, text } = await openRun(context, "min=high&rollout=99-0");
  await text("[role=alert]").toMatch(/"min" must be a number.*There is no rollout 99-0/s);
  await page.goto(`${view.url}#run=other`);
  await text("[role=alert]").toContain('There is no run "other"');
  view.child.kill("SIGINT");
  await text("[role=alert]").toContain("The server does not answer");
});
