import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { envOf } from "../envs/choose.js";
import type { Contestant, Job } from "../harness/job.js";
import { readJsonl } from "../harness/jsonl.js";

const ROOT = fileURLToPath(new URL(".", import.meta.resolve("rollpool/package.json")));
export const ROLLPOOL = join(ROOT, createRequire(import.meta.url)("rollpool/package.json").bin.rollpool);

function versionOf(folder: string): () => Promise<string> {
  return async () => JSON.parse(readFileSync(join(ROOT, folder, "package.json"), "utf8")).version;
}

function program(name: string, ...more: string[]): Contestant["command"] {
  const path = fileURLToPath(new URL(`../programs/${name}.js`, import.meta.url));
  return (job) => ({ file: process.execPath, args: [path, JSON.stringify(job), ...more] });
}

async function* rewardBytes({ outDir, rolloutsPerExample }: Job): ReturnType<Contestant["rewards"]> {
  for (const [at, reward] of readFileSync(join(outDir, "rewards.bin")).entries())
    yield [Math.floor(at / rolloutsPerExample), reward];
}

async function* savedRewards({ outDir }: Job): ReturnType<Contestant["rewards"]> {
  for await (const { row, reward } of readJsonl<{ row: number; reward: number | null }>(
    join(outDir, "run/results.jsonl"),
  ))
    yield [row, reward];
}

export const floor: Contestant = {
  name: "floor",
  settings: "An undici `Pool.request` loop that sends the same requests, parses the replies and saves nothing.",
  prepare: async () => `undici ${await versionOf("node_modules/undici")()}`,
  command: program("floor"),
  rewards: rewardBytes,
};

export const handWritten: Contestant = {
  name: "hand-written",
  settings: "The `openai` SDK under p-queue, appending each transcript to a file.",
  prepare: async () => `openai ${await versionOf("node_modules/openai")()}`,
  command: program("hand-written"),
  firstResultFile: "results.jsonl",
  rewards: rewardBytes,
};

const own = { prepare: versionOf("."), firstResultFile: "journal.jsonl", rewards: savedRewards };

export function evalFlags(job: Job): string[] {
  const sizes = ["-n", job.rows, "-r", job.rolloutsPerExample, "-c", job.concurrency].map(String);
  const model = ["-m", "stand-in", "-b", job.baseUrl, ...(job.returnTokens ? ["--return-tokens"] : [])];
  return [...model, ...sizes, "--run-dir", "run"];
}

export const hosted: Contestant = {
  ...own,
  name: "rollpool, through a host",
  settings: "`rollpool eval --connect` and `rollpool serve --allow-model`, on the same cores.",
  command: program("hosted"),
};

export function clustered(nodes: number, groupsEach: number): Contestant {
  const name = `${nodes} ${nodes === 1 ? "node" : "nodes"} of ${groupsEach} groups`;
  return { ...own, name, settings: "", command: program("clustered", String(nodes), String(groupsEach)) };
}

/** The command, with its defaults apart from `flags`. */
export function rollpool(...flags: string[]): Contestant {
  return {
    ...own,
    name: ["rollpool", ...flags].join(" "),
    settings:
      flags.length > 0 ? "" : "`rollpool eval` with its defaults: supervised worker processes, and every result saved.",
    command(job) {
      const [id, args] = envOf(job);
      return {
        file: process.execPath,
        args: [ROLLPOOL, "eval", id, "-a", JSON.stringify(args), ...evalFlags(job), ...flags],
      };
    },
  };
}

/** Builds release 0.1.0 from this repository's history, and returns the path of its command. */
export function buildRelease(): string {
  const folder = execFileSync(process.execPath, [join(ROOT, "scripts/build-release.js")], { encoding: "utf8" });
  return join(folder.trim(), "dist/src/cli/main.js");
}

/** The command of release 0.1.0. */
export function released(...flags: string[]): Contestant {
  const today = rollpool(...flags);
  let main = "";
  return {
    ...today,
    name: ["release 0.1.0", ...flags].join(" "),
    settings: flags.length > 0 ? "" : "`rollpool eval` as it was first released, built by `scripts/build-release.js`.",
    async prepare() {
      main = buildRelease();
      return "0.1.0";
    },
    command(job) {
      const { file, args } = today.command(job);
      return { file, args: args.with(0, main) };
    },
  };
}

/** The library: `stream` in row order, with a `runDir`. */
export function streaming(numWorkers?: number): Contestant {
  return {
    ...own,
    name: `rollpool stream${numWorkers === undefined ? "" : numWorkers === 0 ? ", in process" : `, ${numWorkers} workers`}`,
    settings: numWorkers === undefined ? "A harness that reads `stream()` in row order, with a `runDir`." : "",
    command: program("streaming-harness", String(numWorkers ?? "")),
  };
}
