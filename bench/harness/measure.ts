import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Data } from "./data.js";
import type { Contestant, Job, Script } from "./job.js";
import { ProcessTree, reapedCpuMs } from "./process-tree.js";
import { type Sample, startServer } from "./server.js";

export interface Workload extends Partial<Omit<Job, "baseUrl" | "outDir">> {
  rows: number;
  script?: Omit<Script, "solutions">;
  /** The share of the calls that is start-up. Default a fifth. */
  warmUp?: number;
}

/** One run of one contestant. "Steady" figures leave start-up out. */
export interface Measurement {
  wallS: number;
  /** Over the whole command. */
  wholeRolloutsPerS: number;
  firstResultS?: number;
  /** From the end of start-up to the exit, so that saving counts. */
  rolloutsPerS: number;
  callsPerS: number;
  cpuUsPerRollout: number;
  /** From the end of start-up to the last call's arrival: the share of `concurrency` that the server held. */
  serverShare: number;
  arrivalsPerS: number;
  peakMiB: number;
  resultBytes?: number;
  loopDelayMs?: number;
}

const MAX_RUN_MS = 900_000;
const now = (): number => performance.timeOrigin + performance.now();

function sizeOf(dir: string, name: string): number | undefined {
  try {
    const found = readdirSync(dir, { recursive: true, encoding: "utf8" }).find((path) => path.endsWith(name));
    return found === undefined ? undefined : statSync(join(dir, found)).size;
  } catch {
    return undefined;
  }
}

export async function measure(
  contestant: Contestant,
  workload: Workload,
  data: Data,
  scratch: string,
): Promise<Measurement> {
  const { script, warmUp = 0.2, ...given } = workload;
  const turns = script?.turns ?? 1;
  const rollouts = workload.rows * (workload.rolloutsPerExample ?? 1);
  const calls = rollouts * turns;
  const marks: (Sample & { cpuMs: number })[] = [];
  let tree: ProcessTree | undefined;
  const server = await startServer(
    { ...script, solutions: data.solutions },
    [Math.ceil(calls * warmUp), calls],
    (sample) => marks.push({ ...sample, cpuMs: tree?.sample() ?? 0 }),
  );
  const outDir = mkdtempSync(join(scratch, "run-"));
  const defaults = {
    task: "gsm8k",
    rolloutsPerExample: 1,
    concurrency: 256,
    returnTokens: false,
    burnSteps: 0,
  } as const;
  const job: Job = {
    ...defaults,
    dataset: given.dataset ?? data.dataset(workload.rows),
    turns,
    ...given,
    baseUrl: server.baseUrl,
    outDir,
  };
  const logPath = join(scratch, "contestant.log");
  const log = openSync(logPath, "w");
  const timers: NodeJS.Timeout[] = [];
  try {
    const { file, args, env } = contestant.command(job);
    const [reapedBefore, startedAt] = [reapedCpuMs(), now()];
    // No contestant may find a real key.
    const clean = { ...process.env, OPENAI_API_KEY: "unused", ...env };
    const child = spawn(file, args, { cwd: outDir, env: clean, stdio: ["ignore", log, log], timeout: MAX_RUN_MS });
    const followed = new ProcessTree(child.pid ?? 0);
    tree = followed;
    let firstResultS: number | undefined;
    const { firstResultFile } = contestant;
    const lookForResult = (): void => {
      if (!firstResultS && firstResultFile && sizeOf(outDir, firstResultFile))
        firstResultS = (now() - startedAt) / 1000;
    };
    timers.push(
      setInterval(() => followed.sample(), 100),
      setInterval(lookForResult, 10),
    );
    const [code] = await once(child, "exit");
    const endedAt = now();
    const cpuMs = Math.max(followed.sample(), reapedCpuMs() - reapedBefore);
    const output = readFileSync(logPath, "utf8");
    if (code !== 0) throw new Error(`${contestant.name} exited with ${code}:\n${output.slice(-3000)}`);
    await checkRewards(contestant, job, data);

    const [warm, last] = [marks[0], marks.at(-1)];
    if (!warm || last?.received !== calls) throw new Error(`${contestant.name} did not make its ${calls} calls.`);
    const steadyCalls = calls - warm.answered;
    const callsPerS = (steadyCalls / (endedAt - warm.at)) * 1000;
    const loopDelay = /^loop delay: (.+)$/m.exec(output)?.[1];
    return {
      wallS: (endedAt - startedAt) / 1000,
      wholeRolloutsPerS: (rollouts / (endedAt - startedAt)) * 1000,
      firstResultS: firstResultFile ? (firstResultS ?? (endedAt - startedAt) / 1000) : undefined,
      rolloutsPerS: callsPerS / turns,
      callsPerS,
      cpuUsPerRollout: (((cpuMs - warm.cpuMs) * 1000) / steadyCalls) * turns,
      serverShare: (last.busyMs - warm.busyMs) / (last.at - warm.at) / job.concurrency,
      arrivalsPerS: ((last.received - warm.received) / (last.at - warm.at)) * 1000,
      peakMiB: followed.peakRssBytes / 2 ** 20,
      resultBytes: sizeOf(outDir, "results.jsonl"),
      loopDelayMs: loopDelay === undefined ? undefined : Number(loopDelay),
    };
  } finally {
    for (const timer of timers) clearInterval(timer);
    closeSync(log);
    await server.stop();
    rmSync(outDir, { recursive: true, force: true });
  }
}

/** Every contestant must give each row its known reward, as often as was asked. */
export async function checkRewards(contestant: Contestant, job: Job, data: Data): Promise<void> {
  const counts = new Uint32Array(job.rows);
  for await (const [row, reward] of contestant.rewards(job)) {
    const expected = job.task === "tools" ? 1 : data.rewardOf(row);
    if (reward !== expected || row >= job.rows)
      throw new Error(`${contestant.name} gave row ${row} a reward of ${reward}, not ${expected}.`);
    counts[row] = (counts[row] ?? 0) + 1;
  }
  const wrong = counts.findIndex((count) => count !== job.rolloutsPerExample);
  if (wrong >= 0) throw new Error(`${contestant.name} has ${counts[wrong]} results for row ${wrong}.`);
}
