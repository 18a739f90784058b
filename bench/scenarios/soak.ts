import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROLLPOOL, rollpool } from "../contestants/node.js";
import type { Bench } from "../harness/bench.js";
import type { Job } from "../harness/job.js";
import { readJsonl } from "../harness/jsonl.js";
import { type Server, startServer } from "../harness/server.js";
import { startVictim } from "../harness/victim.js";

const GROUP_SIZE = 4;

interface Soak extends Pick<Job, "task" | "rows" | "turns"> {
  name: string;
  delayMs: number;
  /** The share of the calls needed, in percent, that may be made again. */
  maxRepeated: number;
}

interface Kills {
  workers: number;
  callers: number;
}

/** Kills workers at random, and the caller five times, then checks every result. */
export async function soak(bench: Bench): Promise<void> {
  await runSoak(bench, {
    name: "rollouts of one turn",
    task: "gsm8k",
    rows: bench.size(50_000, 150),
    turns: 1,
    delayMs: bench.size(5, 100),
    maxRepeated: 5,
  });
  await runSoak(bench, {
    name: "rollouts of 30 turns",
    task: "tools",
    rows: bench.size(512, 4),
    turns: bench.size(30, 10),
    delayMs: bench.size(200, 50),
    maxRepeated: 15,
  });
}

async function runSoak(bench: Bench, { name, task, rows, turns, delayMs, maxRepeated }: Soak): Promise<void> {
  const script = { solutions: bench.data.solutions, delayMs, jitter: true, ...(task === "tools" && { turns }) };
  const server = await startServer(script);
  const job: Job = {
    task,
    dataset: bench.data.dataset(rows),
    rows,
    rolloutsPerExample: GROUP_SIZE,
    concurrency: bench.size(256, 32),
    turns,
    returnTokens: false,
    burnSteps: 0,
    baseUrl: server.baseUrl,
    outDir: mkdtempSync(join(bench.scratch, "soak-")),
  };
  const rollouts = rows * GROUP_SIZE;
  const needed = rollouts * turns;
  try {
    const kills = await runWithKills(bench, job, server, needed);
    const repeated = (await server.received()) - needed;
    const wrong = await countWrongResults(bench, job);
    if (wrong > 0) throw new Error(`The soak has ${wrong} results that are lost, doubled, wrong or out of order.`);
    execFileSync(process.execPath, [ROLLPOOL, "audit", join(job.outDir, "run"), "--no-errors", "--rewards", "0,1"]);
    const what = `${rollouts.toLocaleString("en")} ${name}, ${kills.workers} workers and ${kills.callers} callers killed`;
    bench.target(`Results lost, doubled or out of order (${what})`, wrong, "", { atMost: 0 });
    bench.target(`Model calls repeated (${what})`, (100 * repeated) / needed, "%", { atMost: maxRepeated });
  } finally {
    await server.stop();
  }
}

/** Kills are spaced by model calls and not by time, so that a slow machine gets as many as a quick one. */
async function runWithKills(bench: Bench, job: Job, server: Server, needed: number): Promise<Kills> {
  const command = [...rollpool("-w", "2").command(job).args, "-R"];
  const callerKills = bench.size(5, 1);
  const gapBetweenWorkerKills = (): number => (Math.random() * needed) / bench.size(15, 2);
  const kills: Kills = { workers: 0, callers: 0 };
  for (;;) {
    const victim = startVictim(command, job.outDir);
    const isLastLife = kills.callers === callerKills;
    const killCallerAt = isLastLife ? Number.POSITIVE_INFINITY : (needed * (kills.callers + 1)) / (callerKills + 1);
    let killWorkerAt = (await server.received()) + gapBetweenWorkerKills();
    while (victim.isRunning) {
      const received = await server.received();
      if (received >= killCallerAt) {
        victim.kill();
      } else if (received > killWorkerAt && received < needed) {
        kills.workers += Number(victim.killWorker());
        killWorkerAt = received + gapBetweenWorkerKills();
      }
      await sleep(20);
    }
    if (!(await victim.finished)) kills.callers++;
    else if (isLastLife || bench.settings.tiny) return kills;
    else throw new Error(`The soak killed its caller only ${kills.callers} times.`);
  }
}

async function countWrongResults(bench: Bench, { task, rows, outDir }: Job): Promise<number> {
  const results = readJsonl<{ row: number; rollout_index: number; reward: number }>(join(outDir, "run/results.jsonl"));
  let position = 0;
  let wrong = 0;
  for await (const { row, rollout_index, reward } of results) {
    const expected = task === "tools" ? 1 : bench.data.rewardOf(row);
    if (row * GROUP_SIZE + rollout_index !== position || reward !== expected) wrong++;
    position++;
  }
  return wrong + Math.abs(rows * GROUP_SIZE - position);
}
