import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { delimiter, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Contestant, Job } from "../harness/job.js";
import { readJsonl } from "../harness/jsonl.js";
import { type Service, startService } from "../harness/service.js";
import { uv, Venv } from "../harness/venv.js";
import { evalFlags, ROLLPOOL, rollpool } from "./node.js";

const PEERS = fileURLToPath(new URL("bench/peers", import.meta.resolve("rollpool/package.json")));

function peer(name: string, version: string, openai = "3.76.1"): { venv: Venv; prepare: Contestant["prepare"] } {
  const venv = new Venv(`${name}-${version}`, `${name}==${version}`, `openai==${openai}`);
  return {
    venv,
    async prepare() {
      venv.install();
      return version;
    },
  };
}

function variables(job: Job): Record<string, string> {
  return {
    BENCH_JOB: JSON.stringify(job),
    PYTHONPATH: PEERS,
    PATH: [uv.bin(), process.env.PATH].join(delimiter),
    // The only server that a peer may call is ours.
    HF_HUB_OFFLINE: "1",
    HF_DATASETS_OFFLINE: "1",
    PRIME_DISABLE_VERSION_CHECK: "1",
    PRIME_API_KEY: "",
  };
}

function savedLines<T>({ outDir }: Job, name: string): AsyncGenerator<T> {
  const path = readdirSync(outDir, { recursive: true, encoding: "utf8" }).find((one) => one.endsWith(name));
  return readJsonl(join(outDir, path ?? name));
}

const sizes = (job: Job): string[] => ["-n", job.rows, "-r", job.rolloutsPerExample, "-c", job.concurrency].map(String);

const classic = peer("verifiers", "0.3.1");

/** The newest release with the classic API. With 0 workers it runs in its own process. */
export function verifiers(workers: number): Contestant {
  const pool = workers === 0 ? ["--disable-env-server"] : ["-w", String(workers)];
  return {
    name: `verifiers ${pool.join(" ")}`,
    settings: workers === 2 ? "`vf-eval -s --disable-tui -A`, with async rewards and tools." : "",
    prepare: classic.prepare,
    command: (job) => ({
      file: classic.venv.bin("vf-eval"),
      args: [
        "bench-classic",
        "-m",
        "stand-in",
        "-b",
        job.baseUrl,
        "-k",
        "OPENAI_API_KEY",
        ...sizes(job),
        ...pool,
        "-s",
        "-o",
        job.outDir,
        "--disable-tui",
        "-A",
      ],
      env: variables(job),
    }),
    firstResultFile: "results.jsonl",
    async *rewards(job) {
      for await (const { example_id, reward } of savedLines<{ example_id: number; reward: number }>(
        job,
        "results.jsonl",
      ))
        yield [example_id, reward];
    },
  };
}

/** rollpool on the same environment file and the same interpreter as `verifiers`. */
export function rollpoolOnClassic(...flags: string[]): Contestant {
  const file = join(PEERS, "bench_classic.py");
  const native = rollpool(...flags);
  return {
    ...native,
    name: ["rollpool env.py", ...flags].join(" "),
    settings: flags.length > 0 ? "" : "`rollpool eval` with its defaults, on the file that `vf-eval` loads.",
    async prepare() {
      await classic.prepare();
      return native.prepare();
    },
    command: (job) => ({
      file: process.execPath,
      args: [ROLLPOOL, "eval", file, "--python", classic.venv.bin("python"), ...evalFlags(job), ...flags],
      env: variables(job),
    }),
  };
}

const current = peer("verifiers", "0.4.0", "2.54.0");
type Episode = { task: { data: { idx: number } }; traces: { rewards: { correct?: { score: number } } }[] };

export const verifiersCurrent: Contestant = {
  name: "verifiers (current)",
  settings: "`vf-eval --no-push --no-rich`, with its lightest harness (`null`) and local runtime (`subprocess`).",
  prepare: current.prepare,
  command: (job) => ({
    file: current.venv.bin("vf-eval"),
    args: [
      ...[
        "bench-taskset",
        "-m",
        "stand-in",
        "--client.base-url",
        job.baseUrl,
        "--client.api-key-var",
        "OPENAI_API_KEY",
        ...sizes(job),
      ],
      ...[
        "--env.agent.harness.id",
        "null",
        "--env.agent.runtime.type",
        "subprocess",
        "--no-push",
        "--no-rich",
        "-o",
        job.outDir,
      ],
    ],
    env: variables(job),
  }),
  firstResultFile: "traces.jsonl",
  async *rewards(job) {
    for await (const { task, traces } of savedLines<Episode>(job, "traces.jsonl"))
      yield [task.data.idx, traces[0]?.rewards.correct?.score ?? null];
  },
};

const inspectAi = peer("inspect-ai", "0.3.298");
const INSPECT_FLAGS =
  "--display none --no-log-realtime --no-log-model-api --no-score-display --ctl-server false --adaptive-connections false --log-buffer 1000";

export const inspect: Contestant = {
  name: "Inspect AI",
  settings: `\`inspect eval ${INSPECT_FLAGS}\`, with the \`openai-api\` provider.`,
  prepare: inspectAi.prepare,
  command: (job) => ({
    file: inspectAi.venv.bin("inspect"),
    args: [
      ...[
        "eval",
        relative(job.outDir, join(PEERS, "bench_inspect.py")),
        "--model",
        "openai-api/openai/stand-in",
        "--model-base-url",
        job.baseUrl,
      ],
      ...[
        "--epochs",
        job.rolloutsPerExample,
        "--max-connections",
        job.concurrency,
        "--max-samples",
        job.concurrency,
      ].map(String),
      ...["--log-dir", job.outDir, ...INSPECT_FLAGS.split(" ")],
    ],
    env: variables(job),
  }),
  async *rewards(job) {
    const options = { env: { ...process.env, ...variables(job) }, encoding: "utf8" } as const;
    yield* JSON.parse(
      execFileSync(inspectAi.venv.bin("python"), [join(PEERS, "bench_inspect.py"), job.outDir], options),
    );
  },
};

const openEnvVenv = new Venv("openenv", "openenv==0.10.0", "uvloop==0.22.1");

export const openEnv = {
  name: "OpenEnv",
  settings: "`create_fastapi_app` with `step_async`, in one uvicorn process on uvloop, without compression.",
  async prepare(): Promise<string> {
    openEnvVenv.install();
    return "0.10.0";
  },
  start: (): Promise<Service> => startService(openEnvVenv.bin("python"), [join(PEERS, "bench_openenv.py")]),
};
