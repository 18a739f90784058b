import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { send, startModel } from "../support/model-server.js";
import { fixture } from "../support/scratch.js";
import { column, conformance } from "./suite.js";

const NIM = fixture("conformance/nim.mjs");

conformance("a step's policy version", ({ shared }) => {
  /** Plays one game of four turns from version 3. The version goes up while the server holds the listed requests. */
  async function versionsOf(updatesAt: number[], refusesAt?: number) {
    let version = 3;
    const model = await startModel(async (_, response) => {
      const number = model.requests.length;
      if (updatesAt.includes(number)) {
        version++;
        feed.setPolicyVersion(version);
        // This is the time that the news has to reach the worker.
        await sleep(scaled(150));
      }
      return number === refusesAt ? send(response, 500, { error: { message: "loading weights" } }) : "1";
    });
    const env = await shared({}, NIM);
    const options = { batchSize: 1, policyVersion: version, maxConcurrent: 1, onNotice() {} };
    const feed = env.batches({ ...model.options, ...options });
    for await (const { rollouts } of feed) {
      expect(rollouts[0].policy_version).toBe(3);
      return column(rollouts[0].trajectory, "policy_version");
    }
  }

  test("a rollout that spans weight updates has each step's own", LONGER_ON_RETRY, async () => {
    expect(await versionsOf([1, 3])).toEqual([3, 4, 4, 5]);
  });

  test("a request that is tried again has the version of the try that was answered", LONGER_ON_RETRY, async () => {
    expect(await versionsOf([2], 2)).toEqual([3, 4, 4, 4]);
  });

  test("a scripted policy's steps have it too, and outside a feed it is null", async () => {
    const env = await shared({ kind: "tool" });
    const alone = await env.runRollout({ question: "q" }, { model: "baseline" });
    expect(column(alone.trajectory, "policy_version")).toEqual([null, null]);
    for await (const { rollouts } of env.batches({
      model: "baseline",
      batchSize: 1,
      policyVersion: 7,
      onNotice() {},
    })) {
      expect(column(rollouts[0].trajectory, "policy_version")).toEqual([7, 7]);
      break;
    }
  });
});
