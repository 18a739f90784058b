import { rollpoolOnClassic, verifiers } from "../contestants/python.js";
import type { Bench } from "../harness/bench.js";

/** One verifiers environment file, run by rollpool and by verifiers' own command. */
export async function pythonEnvironment(bench: Bench): Promise<void> {
  if (!bench.settings.python) return;
  const ours = rollpoolOnClassic();
  const theirs = bench.settings.tiny ? [verifiers(0)] : [0, 1, 2, 4].map(verifiers);
  const ourOthers = bench.settings.tiny ? [] : [rollpoolOnClassic("-w", "1"), rollpoolOnClassic("-w", "0")];
  const workload = { rows: bench.size(bench.data.size, 8), rolloutsPerExample: 4 };
  const median = await bench.compare(
    "One verifiers environment file, GSM8K × 4, the whole command",
    ["wallS", "wholeRolloutsPerS", "firstResultS", "peakMiB"],
    [ours, ...ourOthers, ...theirs].map((contestant) => ({ contestant, workload })),
  );
  const [fastest = ""] = theirs.map(({ name }) => name).sort((a, b) => median(a, "wallS") - median(b, "wallS"));
  const speed = median(fastest, "wallS") / median(ours.name, "wallS");
  bench.target("A Python environment: `vf-eval` at its fastest over rollpool", speed, "×", { atLeast: 2 });
  const memory = median(ours.name, "peakMiB") / median(fastest, "peakMiB");
  bench.target("A Python environment: peak memory, over that `vf-eval`'s", memory, "×", { atMost: 1 });
}
