import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { SandboxPool } from "rollpool";
import { type Bench, spreadOf } from "../harness/bench.js";

/** `bash .ci/run containers` makes it. */
const IMAGE = "localhost/base:1";
const COMMAND = "echo ready";

async function podman(...args: string[]): Promise<string> {
  return (await promisify(execFile)("podman", args)).stdout.trim();
}

/** The mean time of one command, when they run one after another. */
async function millisecondsEach(count: number, run: () => Promise<string>): Promise<number> {
  const start = performance.now();
  for (let done = 0; done < count; done++) {
    const output = await run();
    if (output.trim() !== "ready") throw new Error(`The command printed ${JSON.stringify(output)}.`);
  }
  return (performance.now() - start) / count;
}

export async function containerCommand(bench: Bench): Promise<void> {
  bench.dataName = `\`${COMMAND}\` in a Debian 12 container, with ${await podman("--version")}`;
  const ours: number[] = [];
  const theirs: number[] = [];
  await new SandboxPool({ driver: "podman", image: IMAGE }).use(async (sandbox) => {
    const container = await podman("ps", "--quiet", `--filter=label=rollpool.sandbox=${process.pid}`);
    for (let round = 0; round < bench.settings.repeats; round++) {
      ours.push(await millisecondsEach(bench.size(200, 2), async () => (await sandbox.run(COMMAND)).stdout));
      theirs.push(await millisecondsEach(bench.size(30, 2), () => podman("exec", container, "bash", "-c", COMMAND)));
    }
  });
  const rows = Object.entries({ rollpool: ours, "podman exec": theirs }).map(([name, times]) => ({
    name,
    runs: times.length,
    values: { commandMs: spreadOf(times) },
  }));
  bench.tables.push({ title: "One command after another, in the same container", columns: ["commandMs"], rows });
  const ratio = spreadOf(ours).median / spreadOf(theirs).median;
  bench.target("A command in a running container, over `podman exec`", ratio, "×", { atMost: 0.1 });
}
