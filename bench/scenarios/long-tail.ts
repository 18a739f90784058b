import { clustered, hosted, released, rollpool } from "../contestants/node.js";
import { inspect, verifiers } from "../contestants/python.js";
import type { Bench } from "../harness/bench.js";
import type { Workload } from "../harness/measure.js";

const REPLIES = "log-normal reply times (median 200 ms, sigma 1, at most 4 s)";

function workloadOf(bench: Bench, groupSize: number, rollouts: number): Workload {
  return {
    rows: bench.size(rollouts / groupSize, 3),
    rolloutsPerExample: groupSize,
    concurrency: bench.size(256, 2 * groupSize),
    script: { delayMs: bench.size(200, 2), longTail: true },
    warmUp: 0.3,
  };
}

/** Real reply times are uneven, so a group's slowest rollout takes several times as long as its others. */
export async function longTail(bench: Bench): Promise<void> {
  await compareCommands(bench);
  for (const groupSize of bench.settings.tiny ? [8] : [8, 16]) await compareBackends(bench, groupSize);
}

async function compareCommands(bench: Bench): Promise<void> {
  const workload = workloadOf(bench, 8, 8 * bench.data.size);
  const today = rollpool();
  const release = released();
  const peers = bench.settings.python ? [verifiers(2), inspect] : [];
  const median = await bench.compare(
    `GSM8K × 8, 256 allowed, ${REPLIES}; the whole command`,
    ["wallS", "wholeRolloutsPerS", "serverShare", "peakMiB"],
    [
      ...[today, release].map((contestant) => ({ contestant, workload })),
      ...peers.map((contestant) => ({ contestant, workload, maxRuns: 1 })),
    ],
  );
  const timesToday = (name: string): number => median(name, "wallS") / median(today.name, "wallS");
  bench.target("Whole command: the first release over rollpool", timesToday(release.name), "×", { atLeast: 2 });
  for (const { name } of peers) {
    bench.target(`Whole command: ${name} over rollpool`, timesToday(name), "×", { atLeast: 1 });
  }
}

async function compareBackends(bench: Bench, groupSize: number): Promise<void> {
  const workload = workloadOf(bench, groupSize, 9600);
  const backends = [
    { name: "in process", contestant: rollpool("-w", "0"), atLeast: 90 },
    { name: "on a pool", contestant: rollpool(), atLeast: 90 },
    { name: "through a host", contestant: hosted, atLeast: 85 },
    { name: "on a cluster", contestant: clustered(1, 128), atLeast: 85 },
  ];
  const median = await bench.compare(
    `Groups of ${groupSize} with those replies, start-up excluded`,
    ["serverShare", "arrivalsPerS"],
    backends.map(({ name, contestant }) => ({ name, contestant, workload, maxRuns: 1 })),
  );
  for (const { name, atLeast } of backends) {
    const measure = `Share of 256 that the server sees: groups of ${groupSize}, ${name}`;
    bench.target(measure, median(name, "serverShare") * 100, "%", { atLeast });
  }
}
