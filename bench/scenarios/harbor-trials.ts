import { execFile, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { ROLLPOOL, rollpool } from "../contestants/node.js";
import { type Bench, spreadOf } from "../harness/bench.js";
import { Venv } from "../harness/venv.js";

/** `bash .ci/run containers` makes it. */
const IMAGE = "localhost/base:1";
const TRIALS = 8;
/** Harbor's default. */
const AT_ONCE = "4";
const MAX_HARBOR_RUNS = 2;
const HARBOR_VERSION = "0.26.0";
const venv = new Venv("harbor", `harbor==${HARBOR_VERSION}`, "podman-compose==1.6.0");
const run = promisify(execFile);

interface Runner {
  name: string;
  version: string;
  settings: string;
  runs: number;
  /** Runs every task in `tasks`, and returns the rewards. */
  play(tasks: string, folder: string): Promise<unknown[]>;
}

/** A ready image and next to no work, so that what is measured is the cost of a trial itself. */
function writeTasks(folder: string): void {
  for (let index = 0; index < TRIALS; index++) {
    const files = {
      "task.toml": `[environment]\ndocker_image = "${IMAGE}"\nworkdir = "/tmp"\n`,
      "instruction.md": `Write ${index} to the file answer.\n`,
      "solution/solve.sh": `#!/bin/bash\necho ${index} >answer\n`,
      "tests/test.sh": `#!/bin/bash\ngrep -cx ${index} answer >/logs/verifier/reward.txt\n`,
    };
    for (const [name, text] of Object.entries(files)) {
      const path = join(folder, `task-${index}`, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    }
  }
}

async function playOurs(tasks: string, cwd: string): Promise<unknown[]> {
  const args = ["eval", "harbor", "-m", "baseline", "-a", JSON.stringify({ tasks, sandbox: "podman" })];
  await run(process.execPath, [ROLLPOOL, ...args, "-c", AT_ONCE, "--run-dir", "run"], { cwd });
  const lines = readFileSync(join(cwd, "run/results.jsonl"), "utf8").trim().split("\n");
  return lines.map((line) => JSON.parse(line).reward);
}

async function playHarbors(tasks: string, cwd: string): Promise<unknown[]> {
  // Ours has no network either, and making one for each trial would only slow Harbor down.
  writeFileSync(join(cwd, "offline.yaml"), "services:\n  main:\n    network_mode: none\n");
  const PATH = `${venv.bin()}${delimiter}${process.env.PATH}`;
  const env = { ...process.env, PATH, HARBOR_TELEMETRY: "0", LITELLM_LOCAL_MODEL_COST_MAP: "True" };
  // Without --no-delete, podman-compose may remove the local image.
  const flags = ["--env", "podman", "--no-delete", "--extra-docker-compose", "offline.yaml", "--quiet", "--yes"];
  const job = ["--path", tasks, "--agent", "oracle", "--n-concurrent", AT_ONCE, "--job-name", "job"];
  await run(venv.bin("harbor"), ["run", ...flags, ...job], { cwd, env });
  const folder = join(cwd, "jobs/job");
  const trials = readdirSync(folder).filter((name) => name.startsWith("task-"));
  const results = trials.map((name) => JSON.parse(readFileSync(join(folder, name, "result.json"), "utf8")));
  return results.map((result) => result.verifier_result?.rewards?.reward);
}

async function secondsOf(runner: Runner, tasks: string, scratch: string): Promise<number> {
  const folder = mkdtempSync(join(scratch, "trials-"));
  const startedAt = performance.now();
  const rewards = await runner.play(tasks, folder);
  const seconds = (performance.now() - startedAt) / 1000;
  const solved = rewards.filter((reward) => reward === 1).length;
  if (solved !== TRIALS) throw new Error(`${runner.name} solved ${solved} of ${TRIALS} tasks.`);
  console.error(`Harbor trials | ${runner.name} | ${seconds.toFixed(1)} s`);
  return seconds;
}

/** The same Harbor tasks with their own solutions, on podman. Harbor is a large download, so `--tiny` leaves this out. */
export async function harborTrials(bench: Bench): Promise<void> {
  const { tiny, python, repeats } = bench.settings;
  if (tiny || !python) return;
  if (spawnSync("podman", ["image", "exists", IMAGE]).status !== 0) {
    console.error(`Harbor's trials are left out, since they need podman and ${IMAGE} (bash .ci/run containers).`);
    return;
  }
  venv.install();
  const tasks = mkdtempSync(join(bench.scratch, "harbor-tasks-"));
  writeTasks(tasks);
  bench.dataName = "made-up Harbor tasks";
  const runners: Runner[] = [
    {
      name: "rollpool",
      version: await rollpool().prepare(),
      settings: "`rollpool eval harbor -m baseline`",
      runs: repeats,
      play: playOurs,
    },
    {
      name: "Harbor",
      version: HARBOR_VERSION,
      settings: "`harbor run --env podman --agent oracle`, with podman-compose 1.6.0 and no network",
      runs: Math.min(repeats, MAX_HARBOR_RUNS),
      play: playHarbors,
    },
  ];
  const times = runners.map((): number[] => []);
  for (let round = 0; round < repeats; round++) {
    for (const [index, runner] of runners.entries()) {
      if (round < runner.runs) times[index]?.push(await secondsOf(runner, tasks, bench.scratch));
    }
  }
  const rows = runners.map(({ name, version, settings, runs }, index) => {
    bench.contestants.set(name, { version, settings });
    const seconds = times[index] ?? [];
    const values = { wallS: spreadOf(seconds), trialsPerMinute: spreadOf(seconds.map((one) => (60 * TRIALS) / one)) };
    return { name, runs, values };
  });
  const title = `${TRIALS} Harbor trials, ${AT_ONCE} at once, the whole command`;
  bench.tables.push({ title, columns: ["wallS", "trialsPerMinute"], rows });
  const [ours = Number.NaN, theirs = Number.NaN] = rows.map(({ values }) => values.trialsPerMinute.median);
  bench.target("Trials a second, over Harbor's", ours / theirs, "×", { atLeast: 2 });
}
