// A cluster works with the released commit 03e6d3d on one side of Redis and today's code on the other.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, type TestContext, test } from "vitest";
import { column } from "../conformance/suite.js";
import { send, startModel } from "../support/model-server.js";
import { missing } from "../support/needs.js";
import { checkout, runProgram } from "../support/program.js";
import { needsRedis, startRedis } from "../support/redis.js";
import { scratchDir } from "../support/scratch.js";
import { replyTo } from "./wire/replies.mjs";

/** The builder's exit code when the clone lacks the commit. */
const NO_COMMIT = 2;
/** The first build installs the release's dependencies. */
const BUILD_TIMEOUT_MS = 600_000;

async function releaseFolder(context: TestContext) {
  const { status, stdout, stderr } = await runProgram(checkout, [process.execPath, "scripts/build-release.js"]);
  if (status === NO_COMMIT) missing(context, "the released commit 03e6d3d in this clone's history");
  expect(status, stderr).toBe(0);
  return stdout.trim();
}

const importFrom = (folder: string, path: string) => import(pathToFileURL(join(folder, path)).href);

async function startPair(context: TestContext, releasedSide: string) {
  needsRedis(context);
  const release = await releaseFolder(context);
  const { ClusterNode } =
    releasedSide === "node"
      ? await importFrom(release, "dist/src/node/cluster-node.js")
      : await importFrom(checkout, "dist/src/serve/node/cluster-node.js");
  const { EnvClient } = await importFrom(releasedSide === "client" ? release : checkout, "dist/src/index.js");
  // Outside this repository, the quiz's import of "rollpool" finds whichever version loads it.
  const quiz = join(scratchDir(), "quiz.mjs");
  copyFileSync(new URL("wire/quiz.mjs", import.meta.url), quiz);

  const redis = await startRedis();
  onTestFinished(async () => void (await redis.stop()));
  const node = await ClusterNode.start(quiz, {}, { redis: redis.url, queue: "q", numWorkers: 1, drainTimeoutMs: 0 });
  onTestFinished(() => node.close());
  const env = await EnvClient.connect(redis.url, { queue: "q" });
  onTestFinished(() => env.close());
  return env;
}

const rewardsOf = ({ rollouts }) => column(rollouts, "reward");
const firstRow = (count: number) => Array(count).fill({ question: "Double 1", answer: "2" });

test.for(["node", "client"])(
  "a cluster with a released %s evaluates, scores, paces, retries, uses replicas and cancels",
  { timeout: BUILD_TIMEOUT_MS },
  async (releasedSide, context) => {
    const env = await startPair(context, releasedSide);
    expect(rewardsOf(await env.evaluate({ model: "baseline" }))).toEqual([0, 1, 0]);
    expect(rewardsOf(await env.score(firstRow(3), ["2", "5", "13"]))).toEqual([1, 0, null]);
    expect(column(await env.getDataset(), "answer")).toEqual(["2", "4", "6"]);

    const busy = await startModel(({ last }, response) =>
      busy.requests.length === 1 ? send(response, 429, {}, { "retry-after-ms": "1" }) : replyTo(last),
    );
    const traffic = { requestsPerMinute: 60_000, initialInflight: 2, maxInflight: 4 };
    expect(rewardsOf(await env.generate(firstRow(2), { ...busy.options, ...traffic }))).toEqual([1, 1]);

    const replicas = [await startModel(() => "2"), await startModel(() => "3")];
    const spread = await env.generate(firstRow(6), { client: { baseUrl: column(replicas, "baseUrl") }, model: "m" });
    expect(new Set(rewardsOf(spread))).toEqual(new Set([0, 1]));

    const silent = await startModel(() => undefined);
    const controller = new AbortController();
    const outcome = env.runGroup(firstRow(1), { ...silent.options, signal: controller.signal }).catch((error) => error);
    await expect.poll(() => silent.requests.length).toBe(1);
    controller.abort();
    expect(await outcome).toMatchObject({ code: "CANCELLED" });
    await expect.poll(() => silent.requests[0].dropped).toBe(true);
  },
);
