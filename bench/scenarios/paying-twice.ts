// How many model calls a kill costs, in the middle of long rollouts.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { released, rollpool } from "../contestants/node.js";
import { type Bench, spreadOf, type Table } from "../harness/bench.js";
import type { Contestant, Job } from "../harness/job.js";
import { checkRewards } from "../harness/measure.js";
import { startServer } from "../harness/server.js";
import { startVictim, type Victim } from "../harness/victim.js";

const GROUP_SIZE = 4;
const KILLED = ["a worker", "the caller"] as const;
type Killed = (typeof KILLED)[number];

export async function payingTwice(bench: Bench): Promise<void> {
  // With one worker, its death interrupts every rollout.
  const today = rollpool("-w", "1");
  const contestants = [today, released("-w", "1")];
  for (const { name, settings, prepare } of contestants) {
    bench.contestants.set(name, { version: await prepare(), settings });
  }
  const rows: Table["rows"] = [];
  for (const killed of KILLED) {
    for (const contestant of contestants) {
      const ratios: number[] = [];
      for (let round = 0; round < bench.settings.repeats; round++) {
        ratios.push(await callsOverNeeded(bench, contestant, killed));
      }
      const spread = spreadOf(ratios);
      rows.push({ name: `${contestant.name}: ${killed}`, runs: ratios.length, values: { callsOverNeeded: spread } });
      if (contestant !== today) continue;
      const measure = `Calls made over calls needed, with one kill halfway through 30-turn rollouts: ${killed}`;
      bench.target(measure, spread.median, "×", { atMost: 1.15 });
    }
  }
  const title = "One kill halfway through 128 rollouts of 30 turns, at 400 ms a turn";
  bench.tables.push({ title, columns: ["callsOverNeeded"], rows });
}

async function callsOverNeeded(bench: Bench, contestant: Contestant, killed: Killed): Promise<number> {
  const rows = bench.size(32, 1);
  const turns = bench.size(30, 4);
  const needed = rows * GROUP_SIZE * turns;
  let victim: Victim | undefined;
  let wasKilled = false;
  const killHalfway = (): void => {
    if (killed === "the caller") victim?.kill();
    wasKilled = killed === "the caller" || victim?.killWorker() === true;
  };
  const script = { solutions: bench.data.solutions, turns, delayMs: bench.size(400, 100), jitter: true };
  const server = await startServer(script, [needed / 2], killHalfway);
  const job: Job = {
    task: "tools",
    dataset: bench.data.dataset(rows),
    rows,
    rolloutsPerExample: GROUP_SIZE,
    concurrency: rows * GROUP_SIZE,
    turns,
    returnTokens: false,
    burnSteps: 0,
    baseUrl: server.baseUrl,
    outDir: mkdtempSync(join(bench.scratch, "run-")),
  };
  try {
    do {
      victim = startVictim([...contestant.command(job).args, "-R"], job.outDir);
    } while (!(await victim.finished));
    if (!wasKilled) throw new Error(`${contestant.name} finished before ${killed} could be killed.`);
    await checkRewards(contestant, job, bench.data);
    const ratio = (await server.received()) / needed;
    console.error(`A kill halfway | ${contestant.name} | ${killed} | ${ratio.toFixed(2)}`);
    return ratio;
  } finally {
    await server.stop();
  }
}
