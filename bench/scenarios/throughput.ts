import { floor, handWritten, rollpool } from "../contestants/node.js";
import { inspect, verifiers, verifiersCurrent } from "../contestants/python.js";
import type { Bench, Column, Entry } from "../harness/bench.js";
import type { Contestant } from "../harness/job.js";
import type { Workload } from "../harness/measure.js";

/** The targets for start-up and memory name two workers. The others are measured against whichever number does best. */
const classic = verifiers(2);
const otherCounts = [verifiers(0), verifiers(1), verifiers(4)];

/** Python's runs take minutes, so they are made fewer times. */
function peers(bench: Bench, workload: Workload, others: Contestant[]): Entry[] {
  if (!bench.settings.python) return [];
  return [
    ...[classic, inspect].map((contestant) => ({ contestant, workload, maxRuns: 2 })),
    ...(bench.settings.tiny ? [] : others).map((contestant) => ({ contestant, workload, maxRuns: 1 })),
  ];
}

function ofVerifiers(median: (name: string, column: Column) => number, column: Column): number[] {
  return [classic, ...otherCounts].map(({ name }) => median(name, column)).filter(Number.isFinite);
}

function entries(workload: Workload, ...contestants: Contestant[]): Entry[] {
  return contestants.map((contestant) => ({ contestant, workload }));
}

export async function gsm8k(bench: Bench): Promise<void> {
  const { python } = bench.settings;
  const rows = bench.size(bench.data.size, 8);
  const [pool, inProcess] = [rollpool(), rollpool("-w", "0")];
  const two = rollpool("-w", "2");
  const fourEach = { rows, rolloutsPerExample: 4 };
  const whole = await bench.compare(
    "GSM8K × 4, the whole command",
    ["wallS", "wholeRolloutsPerS", "firstResultS", "peakMiB", "cpuUsPerRollout"],
    [
      ...entries(fourEach, pool, two, inProcess, floor, handWritten),
      ...peers(bench, fourEach, otherCounts),
      // It starts a process for each rollout, so the whole set would take an hour.
      ...(python
        ? [
            {
              contestant: verifiersCurrent,
              name: "verifiers (current), 8 rows",
              workload: { rows: bench.size(8, 1), rolloutsPerExample: 4, concurrency: 8 },
              maxRuns: 1,
            },
          ]
        : []),
    ],
  );
  // Node contestants finish GSM8K × 4 before their compiler has warmed up, so steady figures come from more rows.
  const long = { rows: bench.size(rows * 10, 16), rolloutsPerExample: 4, warmUp: 0.4 };
  const steady = await bench.compare(
    "GSM8K ten times over × 4, start-up excluded",
    ["rolloutsPerS", "cpuUsPerRollout", "peakMiB"],
    [
      ...entries(long, pool, floor, inProcess, rollpool("-w", "1")),
      ...[rollpool("-w", "4"), rollpool("--isolation", "thread")].map((contestant) => ({
        contestant,
        workload: long,
        maxRuns: 1,
      })),
      { contestant: handWritten, name: "hand-written, three times over", workload: { ...long, rows: rows * 3 } },
    ],
  );

  const cpu = steady(pool.name, "cpuUsPerRollout");
  bench.target("CPU a rollout, over the floor's", cpu / steady(floor.name, "cpuUsPerRollout"), "×", { atMost: 2 });
  const peerCpu = Math.min(...ofVerifiers(whole, "cpuUsPerRollout"));
  bench.target("CPU a rollout: verifiers at its best over rollpool", peerCpu / cpu, "×", { atLeast: 20 });
  const [ours, theirs] = [whole(pool.name, "wallS"), Math.min(...ofVerifiers(whole, "wallS"))];
  bench.target("Whole command: verifiers at its best over rollpool", theirs / ours, "×", { atLeast: 8 });
  bench.target("Whole command: Inspect AI over rollpool", whole(inspect.name, "wallS") / ours, "×", { atLeast: 8 });
  bench.target("Whole command: a pool over in process", ours / whole(inProcess.name, "wallS"), "×", { atMost: 1.25 });
  const byHand = steady("hand-written, three times over", "rolloutsPerS");
  bench.target("Rollouts a second, over hand-written", steady(pool.name, "rolloutsPerS") / byHand, "×", { atLeast: 3 });
  const sooner = whole(classic.name, "firstResultS") / whole(two.name, "firstResultS");
  bench.target("Time to the first result: verifiers over rollpool", sooner, "×", { atLeast: 6 });
  bench.target("Peak memory, over verifiers'", whole(two.name, "peakMiB") / whole(classic.name, "peakMiB"), "×", {
    atMost: 0.4,
  });
}

export async function tools(bench: Bench): Promise<void> {
  const pool = rollpool();
  const workload = (rows: number): Workload => ({
    task: "tools",
    rows: bench.size(rows, 2),
    rolloutsPerExample: 4,
    script: { turns: 10 },
  });
  const median = await bench.compare(
    "A 10-turn tool environment, start-up excluded",
    ["callsPerS", "cpuUsPerRollout"],
    [
      ...entries(workload(1000), pool, floor),
      ...entries(workload(250), handWritten),
      ...peers(bench, workload(64), [verifiers(0)]),
    ],
  );
  bench.target(
    "Model calls a second with tools, over verifiers at its best",
    median(pool.name, "callsPerS") / Math.max(...ofVerifiers(median, "callsPerS")),
    "×",
    { atLeast: 15 },
  );
}

export async function growing(bench: Bench): Promise<void> {
  const pool = rollpool();
  const workload: Workload = {
    task: "tools",
    rows: bench.size(256, 2),
    rolloutsPerExample: 4,
    toolBytes: 4096,
    script: { turns: bench.size(40, 4) },
  };
  const median = await bench.compare(
    "40 turns that grow by 4 KB each, start-up excluded",
    ["callsPerS", "cpuUsPerRollout", "peakMiB"],
    entries(workload, pool, floor),
  );
  const ratio = median(pool.name, "cpuUsPerRollout") / median(floor.name, "cpuUsPerRollout");
  bench.target("CPU a call in a growing conversation, over the floor's", ratio, "×", { atMost: 0.8 });
}

export async function tokens(bench: Bench): Promise<void> {
  const workload = {
    rows: bench.size(128, 2),
    rolloutsPerExample: 4,
    concurrency: 64,
    returnTokens: true,
    script: { tokens: 8000 },
  };
  await bench.compare(
    "Replies with 8,000 token ids and logprobs, start-up excluded",
    ["rolloutsPerS", "cpuUsPerRollout", "peakMiB"],
    entries(workload, rollpool(), floor, handWritten),
  );
}
