import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type ProjectConfig, type TestSpecification } from "vitest/node";

/** These run against every back end. The quick project runs them in process, and another project runs the rest. */
const CONFORMANCE = ["test/conformance/**/*.test.ts"];
/** These need a sandbox or python3, so the system project runs them, on every back end. */
const CONFORMANCE_WITH_NEEDS = ["test/conformance/{shell,python-*}.test.ts"];

/** Files that take a second or two, and need no Redis, Python, browser, sandbox, shared data or registry. */
const QUICK = [
  "test/{ai-sdk,core,cost,math,protocol,records,rollout,scoring,statistics}/**/*.test.ts",
  "test/agent-api/{dialects,listener,messages,outcomes,responses}.test.ts",
  "test/catalog/{advocacy,catch,echo,gsm8k,qa,qa-options,question-files,wordle}.test.ts",
  "test/catalog/benchmarks/{bbh,gpqa,math500,mmlu-pro,simpleqa}.test.ts",
  "test/cli/report.test.ts",
  "test/compare/{causes,gaming-over-batches,gate,pairing,summary}.test.ts",
  "test/dataset/{encoding,formats,no-header,parquet}.test.ts",
  "test/env/{forward-reader,gym-actions,reward-order,tool-schemas}.test.ts",
  "test/harbor/tasks.test.ts",
  "test/model/{content-filter,llama-cpp,replies,request-encoder,retry-policy,server-answers,streams}.test.ts",
  "test/openenv/view.test.ts",
  "test/pool/{dispatcher,health}.test.ts",
  "test/providers/{conversations,keys}.test.ts",
  "test/run/{chosen-rows,concurrency,throttle,feed-schedule,feed-stops,feed-streams,slot-ledger,weighted-semaphore}.test.ts",
  "test/saved/{orders,reply-log}.test.ts",
  "test/serve/fair-queue.test.ts",
  "test/store/{audit,format,images,lines,load-run,refusals}.test.ts",
];

/** Files that install or build rollpool as a user does, or run the manual's examples. */
const PACKAGE = ["test/{package,release}/**/*.test.ts", "test/cli/init.test.ts", "test/docs.test.ts"];

/** Files that need the Python packages that .ci/run installs. */
const PYTHON = ["test/python/**/*.test.ts", "test/compare/scipy.test.ts", "test/openenv/real-*.test.ts"];

/** Files that need podman and the base image that .ci/run makes. */
const CONTAINERS = ["test/containers/**/*.test.ts"];

/** The slowest files, slowest first. One that started last would keep a single core busy while the others sat idle. */
const SLOWEST = [
  "package/installed",
  "docs",
  "cli/check",
  "release/both-ways",
  "cli/rescore",
  "cluster/cluster",
  "view/page",
  "store/interruptions",
  "cluster/gsm8k",
];

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const slowest = SLOWEST.flatMap((name) => files.filter((file) => file.moduleId.endsWith(`/test/${name}.test.ts`)));
    const others = await super.sort(files.filter((file) => !slowest.includes(file)));
    return [...slowest, ...others];
  }
}

const inCheckout = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const COMMON: ProjectConfig = {
  // These only end a test that hangs, so they leave room for a heavily loaded machine.
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000 } },
  // Tests use the built package as Node loads it, since workers can run nothing else.
  server: { deps: { external: [/\/dist\//] } },
  env: {
    // Workers and commands inherit this, so their stacks point into src. vitest maps the stacks that it prints itself.
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} --enable-source-maps`.trim(),
    // This is no URL, so a test that forgets its own Hub fails before it sends anything.
    HF_ENDPOINT: "none",
  },
  provide: { backends: "all" },
};

function project(name: string, settings: ProjectConfig): { test: ProjectConfig } {
  return { test: { ...COMMON, name, ...settings } };
}

export default defineConfig({
  // An edit in src causes a build, whose writes must not cause a second run.
  server: { watch: { ignored: [inCheckout("dist/**")] } },
  test: {
    globalSetup: "test/support/global-setup.ts",
    forceRerunTriggers: ["src", "workers", "page", "test/fixtures"].map((folder) => inCheckout(`${folder}/**`)),
    reporters: ["minimal", "./scripts/skip-reporter.js"],
    sequence: { sequencer: SlowestFirst },
    // Most files start pools of their own, so each gets two cores. They also wait a lot, so four always run at once.
    maxWorkers: Math.max(4, Math.floor(availableParallelism() / 2)),
    // Every test belongs to exactly one project, and .ci/run has a part for each.
    projects: [
      project("quick", {
        include: [...QUICK, ...CONFORMANCE],
        exclude: CONFORMANCE_WITH_NEEDS,
        provide: { backends: "in process" },
        // Files share a process, since starting one and loading rollpool costs more than most of them do.
        isolate: false,
      }),
      project("backends", {
        include: CONFORMANCE,
        exclude: CONFORMANCE_WITH_NEEDS,
        provide: { backends: "on workers" },
        isolate: false,
      }),
      project("package", { include: PACKAGE }),
      project("python", { include: PYTHON }),
      project("containers", { include: CONTAINERS }),
      project("system", {
        include: ["test/**/*.test.ts"],
        exclude: [...QUICK, ...PACKAGE, ...PYTHON, ...CONTAINERS, "test/conformance/**/!(shell|python-*).test.ts"],
      }),
    ],
  },
});
