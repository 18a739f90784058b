import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { released, rollpool } from "../contestants/node.js";
import type { Bench } from "../harness/bench.js";
import type { Contestant } from "../harness/job.js";
import { measure } from "../harness/measure.js";

/** The task `gsm8k`, as a user's own file. It lies outside any project, so each contestant supplies its own rollpool. */
const ENVIRONMENT = String.raw`import { readDataset, SingleTurnEnv } from "rollpool";
import { z } from "zod";

export const argsSchema = z.strictObject({ dataset: z.string() });

function lastNumber(text: string): number {
  return Number(text.match(/-?\d[\d,]*(\.\d+)?/g)?.at(-1)?.replaceAll(",", ""));
}

export default ({ dataset }: z.infer<typeof argsSchema>) =>
  new SingleTurnEnv({
    dataset: () => readDataset(dataset),
    rubric: { correct: ({ text, answer }) => lastNumber(text) === lastNumber(String(answer)) },
  });
`;

/** Compiled code is cached in the temporary folder. Without `cache`, each run gets an empty one. */
function onFile(contestant: Contestant, file: string, cache?: string): Contestant {
  return {
    ...contestant,
    command(job) {
      const command = contestant.command(job);
      const TMPDIR = cache ?? join(job.outDir, "cache");
      mkdirSync(TMPDIR, { recursive: true });
      return { ...command, args: command.args.with(command.args.indexOf("eval") + 1, file), env: { TMPDIR } };
    },
  };
}

export async function oneRollout(bench: Bench): Promise<void> {
  const folder = mkdtempSync(join(bench.scratch, "one-rollout-"));
  const file = join(folder, "grade-school.ts");
  writeFileSync(file, ENVIRONMENT);
  const workload = { rows: 1 };
  const [today, release] = [rollpool(), released()];
  const contestants = [today, release];
  const cached = contestants.map((contestant) => onFile(contestant, file, join(folder, contestant.name)));
  const uncached = bench.settings.tiny ? [] : contestants.map((contestant) => onFile(contestant, file));

  // The first run fills the caches, and is not counted.
  for (const contestant of bench.settings.tiny ? [] : cached) {
    await contestant.prepare();
    await measure(contestant, workload, bench.data, bench.scratch);
  }
  const firstRun = (name: string): string => `${name}, with empty caches`;
  const median = await bench.compare(
    "One rollout of a TypeScript environment, the whole command",
    ["wallS"],
    [
      ...cached.map((contestant) => ({ contestant, workload })),
      ...uncached.map((contestant) => ({ contestant, workload, name: firstRun(contestant.name) })),
    ],
  );
  const ratio = median(today.name, "wallS") / median(release.name, "wallS");
  bench.target("One rollout, over the first release's time", ratio, "×", { atMost: 0.5 });
}
