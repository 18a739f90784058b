import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { EnvGroup, loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.js";
import { take } from "../support/feeds.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { addressOf, openPage, saveRun, startView } from "./support.js";

const MARKED_UP = "<b>plain</b>";

/** Feeds whose reward rises with each model call, in both sources. Only one source has a hidden metric, which stays at 0. */
async function setUp() {
  let calls = 0;
  const model = await startModel(() => String(calls++ / 1000));
  const dataset = [{ question: "one" }, { question: "two" }, { question: "three" }];
  const said = ({ text }: { text: string }) => Number(text);
  const gamed = new SingleTurnEnv({ dataset, rubric: { said, correct: { weight: 0, hidden: true, score: () => 0 } } });
  const plain = new SingleTurnEnv({ dataset, rubric: { [MARKED_UP]: said } });
  const env = await loadEnvironment(new EnvGroup({ sources: { gamed, plain } }));
  onTestFinished(() => env.close());
  const cwd = scratchDir();
  const options = { ...model.options, batchSize: 4, rolloutsPerExample: 2, maxOffPolicySteps: 0, resume: true };
  return { cwd, feed: (more = {}) => env.batches({ ...options, runDir: join(cwd, "feed"), ...more }) };
}

async function plotOf(page: Page, title: string) {
  const area = page.getByRole("img", { name: `${title} over batches`, exact: true }).locator(".u-over");
  await area.scrollIntoViewIfNeeded();
  const { x, y, width, height } = (await area.boundingBox()) ?? { x: 0, y: 0, width: 0, height: 0 };
  return (share: number): [number, number] => [x + share * width, y + height / 2];
}

test.for(["live", "offline"] as const)("the %s page plots batches, warns, and leads to one", async (kind, context) => {
  const { cwd, feed } = await setUp();
  await take(feed(), 41);
  const { page, text, rows } = await openPage(context, await addressOf(kind, cwd, ["feed"]));
  await expect
    .poll(() => page.locator(".charts h2").allTextContents())
    .toEqual([
      "Reward",
      "correct (hidden)",
      "said",
      MARKED_UP,
      "Length, in tokens out",
      "Staleness, in versions",
      "Reward of gamed",
      "Reward of plain",
    ]);
  await text(".notice.warning").toMatch(/^In the source gamed: The reward rose .* metric correct stayed at 0\./);

  await page.mouse.click(...(await plotOf(page, "Reward"))(0.5));
  await rows().toEqual(["40-0", "40-1", "41-0", "41-1"]);
  await page.mouse.click(...(await plotOf(page, "Reward of plain"))(0.995));
  await rows().toHaveLength(2);
  expect(page.url()).toMatch(/batch=40&source=plain/);

  const at = await plotOf(page, "Reward");
  await page.mouse.move(...at(0.001));
  await page.mouse.down();
  await page.mouse.move(...at(0.1), { steps: 3 });
  await page.mouse.up();
  await page.getByRole("button", { name: "Zoom out" }).waitFor();
  expect(page.url()).toMatch(/batch=40&source=plain/);
  await expect
    .poll(async () => {
      await page.mouse.click(...(await plotOf(page, "Reward"))(0.995));
      return page.url();
    })
    .toMatch(/batch=4$/);
});

test("the page follows a feed as it runs, finishes and goes back to a checkpoint", async (context) => {
  const { cwd, feed } = await setUp();
  const running = feed();
  const batches = running[Symbol.asyncIterator]();
  await batches.next();
  const checkpoint = running.position;
  const { page, text, rows } = await openPage(context, (await startView(cwd)).url);
  await text(".heading").toMatch(/feed\s+running/);
  await text("[aria-label='Over batches']").toContain("1 batch.");
  await batches.next();
  await batches.next();
  await text("[aria-label='Over batches']").toContain("3 batches.");
  await rows().toHaveLength(12);
  await page.getByLabel("Batch", { exact: true }).fill("2");
  await rows().toEqual(["4-0", "4-1", "5-0", "5-1"]);
  expect(await page.locator(".notice").count()).toBe(0);
  await batches.return?.();
  await text(".heading").toContain("finished");
  await take(feed({ position: checkpoint }), 1);
  await text("[aria-label='Over batches']").toContain("2 batches.");
  await text(".list").toContain("No rollout matches");
});

test("the page's cost of a running feed has that of its undone batches", async (context) => {
  const { cwd, feed } = await setUp();
  const options = { price: { input: 100_000, output: 0 }, onNotice: () => {} };
  const first = feed(options);
  await take(first, 1);
  await take(feed(options), 2);
  // Each of a batch's four calls costs a dollar.
  for await (const _ of feed({ ...options, position: first.position })) {
    const { text } = await openPage(context, (await startView(cwd)).url);
    await text(".heading").toMatch(/feed\s+running/);
    await text("body").toContain("$16");
    break;
  }
});

test("the leaderboard of the runs that a search finds leaves a feed out", async (context) => {
  const { cwd, feed } = await setUp();
  await take(feed({ runDir: join(cwd, "tuned-feed") }), 1);
  await saveRun(join(cwd, "tuned-eval"));
  const { page, text } = await openPage(context, (await startView(cwd)).url);
  const button = page.getByRole("button", { name: "Leaderboard" });
  await page.getByLabel("Find a run").fill("tuned-feed");
  await expect.poll(() => button.getAttribute("aria-disabled")).toBe("true");
  await page.getByLabel("Find a run").fill("tuned");
  await expect.poll(() => button.getAttribute("aria-disabled")).toBe("false");
  await button.click();
  await text(".heading").toMatch(/1 model on/);
  expect(page.url()).toMatch(/pick=tuned-eval$/);
});

test("a Markdown report has the warning too", async () => {
  const { cwd, feed } = await setUp();
  await take(feed(), 41);
  const { stdout } = await runCli(["report", "feed", "--markdown", "-"], { cwd });
  expect(stdout).toMatch(/batches \(41\).*Warning.*In the source gamed: The reward rose/s);
});

test("blank lines among the batches are passed over, and lost lines are told of", async () => {
  const { cwd, feed } = await setUp();
  await take(feed(), 3);
  const path = join(cwd, "feed/batches.jsonl");
  const [first, , third] = readFileSync(path, "utf8").split("\n");
  writeFileSync(path, `${first}\r\n\r\n${third}\r\n\r\n`);
  expect(await (await startView(cwd)).ask("batches", { run: "feed" })).toMatchObject({
    indexes: [0, 2],
    notes: ["batches.jsonl has lost the batches of 4 rollouts, so the plots lack them."],
  });
});
