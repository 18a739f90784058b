import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, tmpdir, totalmem } from "node:os";
import { dirname, join } from "node:path";
import { Command, Option } from "commander";
import { Bench, type Scenario } from "./harness/bench.js";
import { Data } from "./harness/data.js";
import { toMarkdown } from "./report/markdown.js";
import { combine, publish, readSaved } from "./report/publish.js";
import { containerCommand } from "./scenarios/containers.js";
import { fairFeed } from "./scenarios/feed.js";
import { harborTrials } from "./scenarios/harbor-trials.js";
import { sessions, throughHost } from "./scenarios/hosting.js";
import { slowReplies, straggler } from "./scenarios/latency.js";
import { longTail } from "./scenarios/long-tail.js";
import { payingTwice } from "./scenarios/paying-twice.js";
import { pythonEnvironment } from "./scenarios/python-environment.js";
import { rateLimits } from "./scenarios/rate-limits.js";
import { afterKill, poisonedRow } from "./scenarios/recovery.js";
import { againstRelease } from "./scenarios/release.js";
import { costlyReward, longRollouts, million } from "./scenarios/scale.js";
import { adaptive, cluster } from "./scenarios/sharing.js";
import { soak } from "./scenarios/soak.js";
import { oneRollout } from "./scenarios/start-up.js";
import { growing, gsm8k, tokens, tools } from "./scenarios/throughput.js";
import { firstScreen } from "./scenarios/viewing.js";

const RESULTS = "outputs/bench.json";
const SCENARIOS: Record<string, Scenario> = {
  "long-tail": longTail,
  gsm8k,
  release: againstRelease,
  "one-rollout": oneRollout,
  tools,
  "python-environment": pythonEnvironment,
  "harbor-trials": harborTrials,
  growing,
  tokens,
  "costly-reward": costlyReward,
  "slow-replies": slowReplies,
  straggler,
  million,
  "long-rollouts": longRollouts,
  "after-kill": afterKill,
  "poisoned-row": poisonedRow,
  "paying-twice": payingTwice,
  soak,
  sessions,
  "through-host": throughHost,
  "fair-feed": fairFeed,
  adaptive,
  "rate-limits": rateLimits,
  cluster,
  "container-command": containerCommand,
  "first-screen": firstScreen,
};

const program = new Command("npm run bench --")
  .addOption(
    new Option("--only <scenarios...>", "run just these")
      .choices(Object.keys(SCENARIOS))
      .default(Object.keys(SCENARIOS), "all"),
  )
  .option("--repeats <count>", "runs of each contestant", "3")
  .option("--tiny", "a few rollouts each, only to show that it all runs")
  .option("--no-python", "leave out verifiers and Inspect AI")
  .option("--gsm8k <folder>", "GSM8K's test.jsonl and example_model_solutions.jsonl", "../shared/data/gsm8k")
  .option("--json <file>", `where to keep the results, each scenario's latest (default: ${RESULTS})`)
  .option("--publish", "run nothing: write the tables and the chart in docs/ from the JSON")
  .parse();
const options = program.opts<{
  only: string[];
  repeats: string;
  tiny?: true;
  python: boolean;
  gsm8k: string;
  json?: string;
  publish?: true;
}>();

async function run(): Promise<void> {
  if (process.platform !== "linux") program.error("The benchmark reads CPU and memory from /proc, and so needs Linux.");
  if (!/^[1-9]\d*$/.test(options.repeats)) program.error("--repeats must be a whole number of 1 or more.");
  const scratch = mkdtempSync(join(tmpdir(), "rollpool-bench-"));
  try {
    const { tiny = false, python } = options;
    const data = await Data.load(options.gsm8k, scratch);
    const machine = `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Linux, Node ${process.versions.node}`;
    const file = options.json ?? (tiny ? "outputs/bench-tiny.json" : RESULTS);
    const saved = readSaved(file);
    mkdirSync(dirname(file), { recursive: true });
    for (const name of options.only) {
      const bench = new Bench(data, scratch, { repeats: tiny ? 1 : Number(options.repeats), tiny, python });
      await SCENARIOS[name]?.(bench);
      const { tables, targets, contestants, dataName } = bench;
      saved[name] = { machine, data: dataName, contestants: Object.fromEntries(contestants), tables, targets };
      writeFileSync(file, `${JSON.stringify(saved, null, 2)}\n`);
    }
    console.log(toMarkdown(combine(saved, options.only)));
    if (tiny) console.log("At this size the figures mean nothing.");
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

if (options.publish) publish(readSaved(options.json ?? RESULTS));
else await run();
