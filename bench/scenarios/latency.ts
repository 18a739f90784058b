import { floor, handWritten, rollpool, streaming } from "../contestants/node.js";
import { verifiers } from "../contestants/python.js";
import type { Bench } from "../harness/bench.js";

export async function slowReplies(bench: Bench): Promise<void> {
  const pool = rollpool();
  const quick = (rows: number) => ({
    rows: bench.size(rows, 12),
    concurrency: bench.size(256, 4),
    script: { delayMs: bench.size(200, 20) },
  });
  const few = await bench.compare(
    "256 in flight, replies after 200 ms",
    ["serverShare", "rolloutsPerS"],
    [
      { contestant: pool, workload: { ...quick(16_000), warmUp: 0.5 } },
      ...[floor, handWritten].map((contestant) => ({
        contestant,
        workload: { ...quick(16_000), warmUp: 0.5 },
        maxRuns: 1,
      })),
      ...(bench.settings.python ? [{ contestant: verifiers(2), workload: quick(1280), maxRuns: 1 }] : []),
    ],
  );
  bench.target("Share of 256 in flight that the server sees", few(pool.name, "serverShare") * 100, "%", {
    atLeast: 95,
  });

  const script = { delayMs: bench.size(5000, 50), jitter: true };
  const workload = { rows: bench.size(40_000, 80), concurrency: bench.size(10_000, 20), warmUp: 0.4, script };
  const many = await bench.compare(
    "10,000 in flight, replies after 2.5 to 7.5 s",
    ["serverShare", "peakMiB"],
    [pool, floor].map((contestant) => ({ contestant, workload, maxRuns: 1 })),
  );
  bench.target("Share of 10,000 in flight that the server sees", many(pool.name, "serverShare") * 100, "%", {
    atLeast: 95,
  });
  bench.target("Peak memory with 10,000 in flight", many(pool.name, "peakMiB"), " MiB", { atMost: 1280 });
  const overFloor = many(pool.name, "peakMiB") / many(floor.name, "peakMiB");
  bench.target("Peak memory with 10,000 in flight, over the floor's", overFloor, "×", { atMost: 1.8 });
}

export async function straggler(bench: Bench): Promise<void> {
  const contestant = streaming();
  const [delayMs, concurrency] = [bench.size(200, 10), bench.size(256, 4)];
  // The other rows end just before the first does, so all of them run while it holds the stream up.
  const held = {
    rows: bench.size(70_000, 40),
    concurrency,
    warmUp: 0.05,
    script: { delayMs, stragglerMs: bench.size(60_000, 400) },
  };
  const median = await bench.compare(
    "The first row takes 60 s and the others 200 ms, streamed in row order",
    ["arrivalsPerS", "peakMiB"],
    [
      { contestant, name: "with the straggler", workload: held, maxRuns: 1 },
      {
        contestant,
        name: "without",
        workload: { rows: bench.size(16_000, 40), concurrency, script: { delayMs } },
        maxRuns: 1,
      },
    ],
  );
  const share = median("with the straggler", "arrivalsPerS") / median("without", "arrivalsPerS");
  bench.target("Rate of the other rows behind a straggler", share * 100, "%", { atLeast: 95 });
}
