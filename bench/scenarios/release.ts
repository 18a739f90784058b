import { released, rollpool } from "../contestants/node.js";
import type { Bench } from "../harness/bench.js";

/** Today's code must cost no more than the first release did. */
export async function againstRelease(bench: Bench): Promise<void> {
  const workload = { rows: bench.size(bench.data.size * 10, 16), rolloutsPerExample: 4, warmUp: 0.4 };
  const today = rollpool();
  const release = released();
  const median = await bench.compare(
    "GSM8K ten times over × 4 beside the first release, start-up excluded",
    ["rolloutsPerS", "cpuUsPerRollout", "peakMiB"],
    [today, release].map((contestant) => ({ contestant, workload })),
  );
  const ratio = median(today.name, "cpuUsPerRollout") / median(release.name, "cpuUsPerRollout");
  bench.target("CPU a rollout, over the first release's", ratio, "×", { atMost: 1 });
}
