import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { loadEnvironment } from "../../dist/src/index.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { checkout } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const example = join(checkout, "examples/release-check");

/** The right reply to each question, and where the question stands in its source. */
async function answerKey() {
  const env = await loadEnvironment(join(example, "plan.toml"));
  const rows = await env.getDataset();
  await env.close();
  const entries = rows.map((row) => {
    const { source, answer, prompt, question } = row;
    const reply = source === "math500" ? `\\boxed{${answer}}` : `Answer: ${answer}`;
    const wrong = /^[A-D]$/.test(String(answer)) ? `Answer: ${answer === "A" ? "B" : "A"}` : "Answer: none";
    const place = rows.filter((other) => other.source === source).indexOf(row);
    return [question ?? prompt.at(-1).content, { source, place, reply, wrong }] as const;
  });
  return new Map(entries);
}

test("the example's check fails when one benchmark falls to zero while a larger one rises", async () => {
  const key = await answerKey();
  let release: "last" | "candidate" = "last";
  const knows = {
    large: ({ source, place }) => (release === "last" ? source !== "mmlu" || place >= 10 : source !== "gpqa"),
    small: ({ source, place }) => (source === "math500" ? place % 3 === 0 : place % 4 !== 0),
    hosted: () => true,
  };
  const serve = (name: keyof typeof knows, mostMs: number) =>
    startModel(async ({ last }) => {
      const question = key.get(last);
      await sleep(Math.random() ** 3 * mostMs);
      return question && knows[name](question) ? question.reply : question?.wrong;
    });
  const servers = [await serve("large", 300), await serve("small", 5), await serve("hosted", 60)];
  const cwd = scratchDir();
  cpSync(example, cwd, { recursive: true });
  const plan = readFileSync(join(cwd, "plan.toml"), "utf8");
  const urlOf = (_url: string, port: string) => servers[Number(port) - 8001]?.baseUrl ?? "";
  writeFileSync(join(cwd, "plan.toml"), plan.replace(/http:\/\/127\.0\.0\.1:(\d+)\/v1/g, urlOf));
  // The commands are those at the head of the plan.
  const [first = [], check = [], junit = []] = [...plan.matchAll(/^# +rollpool (.*)$/gm)].map(([, line]) =>
    line?.split(" "),
  );
  const cli = (args: string[]) => runCli(args, { cwd, env: { HOSTED_API_KEY: "hosted-key" } });

  const last = await cli(first);
  expect(last.status, last.stderr).toBe(0);
  expect(last.stdout).toMatch(/bbh +gpqa +math500 +mmlu/);
  expect(last.stdout).toMatch(/1 +hosted +1\.000/);
  expect(servers.map(({ requests }) => requests.length)).toEqual([58, 58, 58]);
  expect(servers[2]?.load.peak).toBeLessThanOrEqual(8);

  release = "candidate";
  const candidate = await cli(check);
  expect(candidate.status, candidate.stderr).toBe(1);
  expect(candidate.stderr.match(/^failed: .*/gm)).toEqual([
    expect.stringMatching(/^failed: large: .*gpqa.*1\.000 to 0\.000/),
  ]);
  const reward = (run: string) => JSON.parse(readFileSync(join(cwd, run, "large/metadata.json"), "utf8")).avg_reward;
  expect(reward("candidate")).toBe(reward("last-release"));

  expect((await cli(junit)).status).toBe(0);
  const xml = readFileSync(join(cwd, "junit.xml"), "utf8");
  expect(xml).toMatch(/<testsuite name="large: gates" tests="\d+" failures="1"/);
  expect(xml).toMatch(/<testsuite name="small: gates" tests="\d+" failures="0"/);
  expect(xml).toMatch(/name="gpqa: --fail-on-regression".*\n *<failure/);
}, 120_000);
