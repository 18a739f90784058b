import { join } from "node:path";
import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { scratchDir } from "../support/scratch.js";
import { addressOf, gate, openPage, saveRun, startView } from "./support.js";

test.for(["live", "offline"] as const)("reaches all 209 worse examples, with A beside B: %s", async (kind, context) => {
  const cwd = scratchDir();
  const dataset = Array.from({ length: 220 }, (_, row) => ({ question: String(row) }));
  for (const [name, isRight] of Object.entries({ a: (row) => row < 215, b: (row) => row >= 209 })) {
    const rubric = { right: ({ prompt }) => isRight(Number(prompt[0].content)) };
    const env = await loadEnvironment(new SingleTurnEnv({ dataset, rubric, baseline: () => `Said by ${name}.` }));
    await env.evaluate({ model: "baseline", runDir: join(cwd, name) });
    await env.close();
  }
  const url = await addressOf(kind, cwd, ["b", "--baseline", "a"]);
  const { page, link, text } = await openPage(context, `${url}#view=compare&a=a&b=b`);
  await text(".pager").toContain("1–50 of 209");
  await link("5 better").click();
  await text(".moved .label").toBe("215\n216\n217\n218\n219");
  await link("209 worse").click();
  await text(".pager").toContain("1–50 of 209");
  await page.getByRole("button", { name: "Last" }).click();
  await link("208").click();
  await text("main [role=status]").toBe("209 of 209 that got worse");
  await text(".pair .assistant .prose").toBe("Said by a.\nSaid by b.");
  await text(".pair .sum").toMatch(/Reward\s+1\s.*Reward\s+0$/s);
  await page.keyboard.press("Escape");
  await link("200").click();
  await text("main [role=status]").toBe("201 of 209 that got worse");
  await page.keyboard.press("k");
  await text("main [role=status]").toBe("200 of 209 that got worse");
  await text("main .user .prose").toBe("199");
});

test("a comparison and a group follow a run that is going", async (context) => {
  const dir = scratchDir();
  await saveRun(join(dir, "before"));
  const [first, second, last] = [gate(0), gate(0), gate(0)];
  const script = { wrong: () => true, before: (row) => ({ 0: first, 5: second, 11: last })[row]?.before(row) };
  const stop = new AbortController();
  const running = saveRun(join(dir, "live"), script, { signal: stop.signal }).catch(() => {});
  const { url, ask } = await startView(dir);
  const { page, text } = await openPage(context, `${url}#view=compare&a=before&b=live`);
  await text(".pager").toContain("of 7");
  first.open();
  await text(".stats").toContain("0 better, 8 worse");
  await text(".pager").toContain("of 8");
  second.open();
  await expect.poll(() => ask("run", { run: "live" })).toMatchObject({ metadata: { num_errors: 2 } });
  stop.abort();
  await running;

  const again = gate(0);
  const mended = { broken: () => false, before: (row) => (row === 5 ? again : last).before(row) };
  const resumed = saveRun(join(dir, "live"), mended, { resume: true });
  await page.goto(`${url}#run=live&group=5`);
  await text("main > .heading").toContain("running");
  await text(".side-by-side .reward").toBe("error\nerror");
  again.open();
  await text(".side-by-side .reward").toBe("1\n1");
  last.open();
  await resumed;
});

test("counts shards and their merge as one run", async (context) => {
  const cwd = scratchDir();
  await saveRun(join(cwd, "earlier"));
  for (const index of [1, 2]) await saveRun(join(cwd, `part${index}`), {}, { shard: { index, count: 2 } });
  const { url, ask } = await startView(cwd);
  const { env_id: env } = (await ask("runs")).runs[0];
  expect((await ask("trends", { env })).notes.join(" ")).toContain("part1 is only shard 1/2 of a run");
  await runCli(["merge", "part1", "part2", "-o", "whole"], { cwd });
  const { link, text } = await openPage(context, url);
  await text("section > .heading").toContain("2 runs");
  await text(".runs td:first-child").toMatch(/whole\s+shard 1\/2\s*part1\s+shard 2\/2\s*part2\s+earlier/);
  await link("Plot over runs").click();
  await text("main > .heading").toContain("over 2 runs");
  await text(".notice").toBe("whole stands for its shards: part1, part2.");
});
