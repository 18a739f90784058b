// Default flags against servers that limit their callers, beside fixed settings that are chosen with knowledge of the limit.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ROLLPOOL } from "../contestants/node.js";
import { type Bench, spreadOf, type Table } from "../harness/bench.js";
import { readJsonl, toJsonl } from "../harness/jsonl.js";
import { type LimitedServer, startLimitedServer } from "../harness/limited-server.js";
import type { Limit } from "../harness/limits.js";
import { promptTokensOf, REPLY_TOKENS, unevenRow } from "../harness/uneven-rows.js";

const COLUMNS = ["rolloutsPerS", "refusedPercent", "failedRollouts"] as const;
type Outcome = Record<(typeof COLUMNS)[number], number>;

interface Case {
  name: string;
  /** What the table's title adds to the name. */
  detail: string;
  limit: Limit;
  rows: number;
  fixedSettings: string[][];
}

/** One setting against one case. It has no flags if it is the default. */
interface Trial {
  against: Case;
  flags: string[];
  outcomes: Outcome[];
}

/** This turns rollpool's own slowing down off, and still leaves a refused call enough tries. */
const FIXED_RETRIES = ["--max-retries", "30"];
const MAX_RUN_MS = 330_000;

export async function rateLimits(bench: Bench): Promise<void> {
  bench.dataName = "made-up sums of uneven sizes";
  const cases = casesOf(bench);
  const trials = cases.flatMap((against) => {
    const fixed = bench.settings.tiny ? against.fixedSettings.slice(0, 1) : against.fixedSettings;
    return [[], ...fixed].map((flags): Trial => ({ against, flags, outcomes: [] }));
  });
  for (let round = 0; round < bench.settings.repeats; round++) await runTogether(bench, trials);
  for (const one of cases) {
    const own = trials.filter(({ against }) => against === one);
    report(bench, one, own);
  }
}

function casesOf(bench: Bench): Case[] {
  const paced = (perMinute: number): string[] => ["--requests-per-minute", String(Math.round(perMinute))];
  const calls = bench.size(16, 4);
  const requests = bench.size(500, 1200);
  const window = { requests: bench.size(500, 8), windowMs: bench.size(60_000, 500) };
  const tokens = bench.size(600_000, 1_200_000);
  const tokenRows = bench.size(2200, 16);
  const callsForTokens = tokens / meanTokens(tokenRows);
  return [
    {
      name: "A window of 500 requests a minute",
      detail: "renewed all at once",
      limit: { kind: "window", ...window },
      rows: bench.size(1500, 16),
      fixedSettings: [paced((window.requests * 60_000) / window.windowMs), ["-c", "64"]],
    },
    {
      name: "500 requests a minute",
      detail: "from a bucket that holds one second's worth",
      limit: { kind: "bucket", of: "requests", perMinute: requests, burstS: bench.size(1, 0.25) },
      rows: bench.size(2000, 16),
      fixedSettings: [paced(requests)],
    },
    {
      name: "600,000 tokens a minute",
      detail: "from a bucket that holds two seconds' worth",
      limit: { kind: "bucket", of: "tokens", perMinute: tokens, burstS: bench.size(2, 0.4) },
      rows: tokenRows,
      fixedSettings: [paced(callsForTokens), paced(callsForTokens * 0.95)],
    },
    {
      name: "16 calls at once",
      detail: "with no other limit",
      limit: { kind: "calls at once", calls },
      rows: bench.size(3000, 16),
      fixedSettings: [["-c", String(calls)]],
    },
  ];
}

function meanTokens(rows: number): number {
  let total = 0;
  for (let row = 0; row < rows; row++) total += promptTokensOf(unevenRow(row).question) + REPLY_TOKENS;
  return total / rows;
}

/** Runs every trial once, each against a server of its own. */
async function runTogether(bench: Bench, trials: readonly Trial[]): Promise<void> {
  const runs: Promise<void>[] = [];
  for (const trial of trials) {
    const server = await startLimitedServer(trial.against.limit, bench.size(1, 0.05));
    const run = runTrial(bench, trial, server).finally(() => server.stop());
    runs.push(run);
    // Only starting takes much CPU, so the commands start one at a time, and do not slow those that are under way.
    await Promise.race([server.firstRequest, run]);
  }
  await Promise.all(runs);
}

async function runTrial(bench: Bench, trial: Trial, server: LimitedServer): Promise<void> {
  const { against, flags } = trial;
  const cwd = mkdtempSync(join(bench.scratch, "run-"));
  const dataset = join(cwd, "rows.jsonl");
  writeFileSync(dataset, toJsonl(Array.from({ length: against.rows }, (_, row) => unevenRow(row))));
  const args = [
    ...[ROLLPOOL, "eval", "gsm8k", "-a", JSON.stringify({ dataset }), "--run-dir", "run"],
    ...["-m", "stand-in", "-b", server.baseUrl],
    ...(flags.length > 0 ? [...flags, ...FIXED_RETRIES] : []),
  ];
  // The command must not find a real key.
  const env = { ...process.env, OPENAI_API_KEY: "unused" };
  const child = spawn(process.execPath, args, { cwd, env, stdio: ["ignore", "ignore", "pipe"], timeout: MAX_RUN_MS });
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);

  const { requests, refused, activeMs } = server.traffic;
  const label = `${against.name} | ${nameOf(trial)}`;
  if (activeMs === 0) throw new Error(`${label} got no reply:\n${stderr.slice(-3000)}`);
  console.error(`${label} | ${(activeMs / 1000).toFixed(1)} s`);
  if (code !== 0) console.error(`It exited with ${code}:\n${stderr.slice(-1000)}`);
  const scored = await countCorrect(join(cwd, "run/results.jsonl"));
  trial.outcomes.push({
    rolloutsPerS: (scored / activeMs) * 1000,
    refusedPercent: (refused / requests) * 100,
    failedRollouts: against.rows - scored,
  });
}

/** The server's every answer is right, so a row without a reward of 1 has failed or is missing. */
async function countCorrect(results: string): Promise<number> {
  if (!existsSync(results)) return 0;
  let correct = 0;
  for await (const { reward } of readJsonl<{ reward: number | null }>(results)) {
    if (reward === 1) correct++;
  }
  return correct;
}

function nameOf({ flags }: Trial): string {
  return flags.length > 0 ? `\`${flags.join(" ")}\`` : "default flags";
}

/** `trials` starts with the default. */
function report(bench: Bench, { name, detail, rows }: Case, trials: readonly Trial[]): void {
  const measured = trials.map((trial): Table["rows"][number] => {
    const spreads = COLUMNS.map((column) => [column, spreadOf(trial.outcomes.map((outcome) => outcome[column]))]);
    return { name: nameOf(trial), runs: trial.outcomes.length, values: Object.fromEntries(spreads) };
  });
  const title = `${name}, ${detail}; ${rows.toLocaleString("en")} rows`;
  bench.tables.push({ title, columns: [...COLUMNS], rows: measured });

  const [byDefault = {}, ...fixed] = measured.map(({ values }) => values);
  const bestFixed = Math.max(...fixed.map(({ rolloutsPerS }) => rolloutsPerS?.median ?? 0));
  const share = Number(byDefault.rolloutsPerS?.median) / bestFixed;
  bench.target(`${name}: speed, of the best fixed setting's`, share * 100, "%", { atLeast: 90 });
  bench.target(`${name}: requests refused`, Number(byDefault.refusedPercent?.median), "%", { atMost: 10 });
  bench.target(`${name}: failed rollouts`, Number(byDefault.failedRollouts?.max), "", { atMost: 0 });
}
