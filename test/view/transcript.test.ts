import { join } from "node:path";
import { loadEnvironment, MultiTurnEnv, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { unescapedFields } from "../../dist/src/analysis/view/portable/message-text.js";
import { RunReader } from "../../dist/src/analysis/view/run-reader.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { IMAGE, program, REMOTE_IMAGE, saveLongRun } from "./long-run.js";
import { addressOf, MARKUP, openPage, saveRun } from "./support.js";

test.for(["live", "offline"] as const)(
  "says why a judged rollout of 40 turns, with code and images, got its score: %s",
  async (kind, context) => {
    const cwd = scratchDir();
    await saveLongRun(join(cwd, "long"));
    const url = await addressOf(kind, cwd, ["long"]);
    const { page, requests, text } = await openPage(context, `${url}#run=long&rollout=0-0`);
    await text(".sum").toMatch(
      /correct\s+1 × 1 = 1\s.*says seven.*brief\s+0\.500 × 0\.25 = 0\.125\s+It took 40 turns/s,
    );
    await text(".sum").toMatch(/Reward\s+1\.125$/);
    await text(".scores").toBe("letters 19");
    await page.getByText("Call to judge (stand-in-judge)").click();
    await page
      .locator(".other-call .user")
      .getByRole("button", { name: /^Show all/ })
      .click();
    await text(".other-call .user").toContain("The root is  seven.");
    expect(await page.locator(".other-call .assistant > .prose").textContent()).toContain(MARKUP);

    await text(".outcome").toMatch(/in turn 40.*The root is {2}seven\..*Expected answer\s+7/s);
    expect(await page.locator(".turn > summary b").allTextContents()).toEqual(
      Array.from({ length: 40 }, (_, at) => `Turn ${at + 1}`),
    );
    expect(await page.locator(".turn[open]").count()).toBe(0);
    await page.getByText("Turn 2", { exact: true }).click();
    await text(".turn .call .prose").toBe(`${program(2)}\n5`);
    await text(".turn .tool .prose").toBe("first line\nsecond line\n0");
    await page.getByRole("button", { name: "Unfold all" }).click();
    await text(".turn[open] > summary").toContain("Turn 40");

    for (const place of ["0-1", "0-2"]) {
      await page.keyboard.press("j");
      await text(".transcript h2").toBe(`Rollout ${place}`);
      const image = page.locator(".transcript img");
      await expect.poll(() => image.evaluate((node: HTMLImageElement) => node.naturalWidth)).toBe(160);
      expect(await image.getAttribute("src")).toBe(IMAGE);
      await text(".transcript .user .call").toBe(`Image, not fetched\n${REMOTE_IMAGE}`);
    }

    await page.getByLabel("Search transcripts").fill('sp.Symbol("x")');
    await text(".rollouts mark").toBe(Array(3).fill('sp.Symbol("x")').join("\n"));
    await page.reload();
    await text(".turn[open] > summary").toMatch(/^Turn 31\s*$/);
    const mark = page.locator(".transcript mark");
    const isInSight = (node: Element) => {
      const { x, y } = node.getBoundingClientRect();
      return document.elementFromPoint(x + 2, y + 2) === node;
    };
    await expect.poll(() => mark.evaluate(isInSight)).toBe(true);
    expect(await page.evaluate("window.ran")).toBeUndefined();
    expect(requests.filter((request) => request.includes("picture"))).toEqual([]);
  },
);

test("shows a simulated user's calls, and opens the one that a search finds", async (context) => {
  const cwd = scratchDir();
  const model = await startModel(({ body }) => (body.model === "diner-model" ? "Soup, please." : "What will it be?"));
  const definition = new MultiTurnEnv({
    dataset: [{ question: "Take my order." }],
    models: ["diner"],
    maxTurns: 3,
    async respond({ completion, models: { diner } }) {
      const messages = [{ role: "user", content: `You are hungry. ${MARKUP} Secret ${completion.length}.` }];
      return (await diner.client.chat.completions.create({ model: diner.model, messages })).choices[0].message.content;
    },
  });
  const env = await loadEnvironment(definition);
  const models = { diner: { ...model.options, model: "diner-model" } };
  await env.evaluate({ ...model.options, models, runDir: join(cwd, "run") });
  await env.close();
  const { text } = await openPage(context, `${await addressOf("live", cwd, [])}#run=run&rollout=0-0&search=secret+3`);
  await text(".other-call[open] > summary").toBe("Call to diner (diner-model) · after turn 2 · 10 in, 5 out");
  await text(".other-call[open] .prose").toBe(`You are hungry. ${MARKUP} Secret 3.\nSoup, please.`);
});

test("gives every rollout of a group its image while the run is not finished", async () => {
  const dir = join(scratchDir(), "run");
  const stop = new AbortController();
  const model = await startModel(({ last }) => {
    if (last === "Stop.") stop.abort();
    return "Yes.";
  });
  const prompt = [{ role: "user", content: [{ type: "image_url", image_url: { url: IMAGE } }] }];
  const env = await loadEnvironment(new SingleTurnEnv({ dataset: [{ prompt }, { prompt: "Stop." }] }));
  const options = { rolloutsPerExample: 3, maxConcurrent: 1, signal: stop.signal, runDir: dir };
  await expect(env.evaluate({ ...model.options, ...options })).rejects.toThrow();
  await env.close();
  const group = new RunReader("run", dir).use(({ rollouts }) => rollouts.group(new URLSearchParams("group=0")));
  expect(group.rollouts.map((result) => result.prompt)).toEqual([prompt, prompt, prompt]);
});

function searcher(dir: string) {
  const reader = new RunReader("run", dir);
  return (search: string) => reader.use(({ rollouts }) => rollouts.rollouts(new URLSearchParams({ search }))).items;
}

test("finds whatever the table or the transcript shows", async () => {
  const dir = join(scratchDir(), "run");
  await saveLongRun(dir);
  const find = searcher(dir);
  const [{ excerpt }] = find("step_17");
  expect(excerpt).toMatch(/^….*timeout/);
  for (const search of [
    "The root is seven.",
    " the root\tis seven ",
    excerpt,
    'sp.Symbol("x")',
    'sp.Symbol(\\"x\\")',
    "python(code: import sympy as sp def step_3():",
    "first line second line",
    "20 would do",
    "so does the reference",
    REMOTE_IMAGE,
  ]) {
    expect(find(search), search).toHaveLength(3);
  }
  expect(find("Theroot")).toEqual([]);
  expect(find(IMAGE.slice(100, 130))).toEqual([]);
});

test("finds an error by its code", async () => {
  const dir = join(scratchDir(), "run");
  await saveRun(dir);
  expect(searcher(dir)("tool_failed").map(({ place }) => place)).toEqual(["5-0", "5-1"]);
});

test.for([
  ['{"n":5}', undefined],
  ['{"code":"cut\\noff', undefined],
  ['"a\\nb"', undefined],
  [
    '{"edits":[{"to":"caf\\u00e9\\n"}],"at":[1,2]}',
    [
      { path: "edits[0].to", text: "café\n" },
      { path: "at", text: "[1,2]" },
    ],
  ],
])("takes apart only whole JSON that has escapes: %#", ([json, fields]) => {
  expect(unescapedFields(json)).toEqual(fields);
});

test("names an image that cannot be drawn, and runs no script in one that can", async (context) => {
  const cwd = scratchDir();
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>top.ran = 1</script></svg>`;
  const urls = ["data:image/png;base64,AAAA", `data:image/svg+xml;base64,${btoa(svg)}`];
  const content = urls.map((url) => ({ type: "image_url", image_url: { url } }));
  const dataset = [{ prompt: [{ role: "user", content }] }];
  const env = await loadEnvironment(new SingleTurnEnv({ dataset, baseline: () => "Yes." }));
  await env.evaluate({ model: "baseline", runDir: join(cwd, "run") });
  await env.close();
  const { page, text } = await openPage(context, `${await addressOf("live", cwd, [])}#run=run&rollout=0-0`);
  await text(".user .call").toBe(`Image that cannot be drawn\n${urls[0]}`);
  await expect.poll(() => page.locator("img").evaluate((node: HTMLImageElement) => node.naturalWidth)).toBe(9);
  expect(await page.evaluate("window.ran")).toBeUndefined();
});

test("a game of self-play names each message's actor, and gives each actor's reward and advantage", async (context) => {
  const cwd = scratchDir();
  const env = await loadEnvironment(fixture("conformance/nim.mjs"));
  const { options } = await startModel(() => "1");
  await env.evaluate({ ...options, rolloutsPerExample: 2, runDir: join(cwd, "nim") }).finally(() => env.close());
  const { text } = await openPage(context, `${await addressOf("live", cwd, ["nim"])}#run=nim&rollout=0-0`);
  await text("[aria-label=Actors]").toMatch(/x\s+reward -1 · advantage.*o\s+reward 1 · advantage/s);
  await text(".transcript").toMatch(/user to x.*user to o.*assistant as x.*assistant as o/is);
});

test("keeps the text of JSON that is nested very deeply", () => {
  const json = `${"[".repeat(100_000)}"deep\\n"${"]".repeat(100_000)}`;
  // Only a newer JSON.stringify can write this out again. Where it cannot, the text is shown as it came.
  const shown = unescapedFields(json)?.[0]?.text ?? json;
  expect(shown).toContain('"deep\\n"');
});
