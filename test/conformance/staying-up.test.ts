import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { send, startModel } from "../support/model-server.js";
import { column, conformance, never, patiently, refusal } from "./suite.js";

const rows = (count: number) => Array.from({ length: count }, (_, at) => ({ question: `q${at}` }));

function noticeLog() {
  const codes: string[] = [];
  return { codes, onNotice: ({ code }) => void codes.push(code) };
}

conformance("staying up with default options", ({ shared }) => {
  test("calls fall to what a server takes at once, and progress says why", async () => {
    const count = { held: 0, refused: 0 };
    const model = await startModel(async (_, response) => {
      if (count.held >= 8) {
        count.refused++;
        return send(response, 429, { error: { message: "Too many requests." } }, { "retry-after-ms": "5" });
      }
      count.held++;
      await sleep(5 + 30 * Math.random());
      count.held--;
      return "ok";
    });
    const { codes, onNotice } = noticeLog();
    const slowed = new Set<string | undefined>();
    const onProgress = (progress) => void slowed.add(progress.slowed);
    const { metadata } = await (await shared()).generate(rows(250), { ...model.options, onNotice, onProgress });
    expect(metadata).toMatchObject({ num_rollouts: 250, num_errors: 0 });
    // The first 128 calls go out together. If nothing slowed down, as many would be refused again and again.
    expect(count.refused).toBeLessThan(250);
    expect(codes).toEqual(["RATE_LIMITED"]);
    expect([...slowed]).toContainEqual(expect.stringMatching(/rate.limit.* stand-in/));
  });

  test("a server that restarts in the middle of a run is waited for, and each row is paid for once", async () => {
    const model = await startModel();
    const { codes, onNotice } = noticeLog();
    const onProgress = ({ done }) => void (done === 10 && codes.length === 0 && model.close());
    const run = (await shared()).generate(rows(40), { ...model.options, maxConcurrent: 4, onNotice, onProgress });
    await expect.poll(() => codes, patiently).toEqual(["MODEL_UNAVAILABLE"]);
    await model.restart();
    expect((await run).metadata).toMatchObject({ num_rollouts: 40, num_errors: 0 });
    expect(codes).toEqual(["MODEL_UNAVAILABLE", "MODEL_RECOVERED"]);
    // Only the calls that the restart cut off are made again.
    expect(model.requests.length).toBeLessThanOrEqual(44);
  });

  test("a feed waits for its server too", async () => {
    const model = await startModel();
    const { codes, onNotice } = noticeLog();
    const feed = (await shared()).batches({ ...model.options, batchSize: 2, maxOffPolicySteps: 0, onNotice });
    const batches = feed[Symbol.asyncIterator]();
    await batches.next();
    await model.close();
    const second = batches.next();
    await expect.poll(() => codes, patiently).toEqual(["GROUPS_OF_ONE", "MODEL_UNAVAILABLE"]);
    await model.restart();
    const { value } = await second;
    await batches.return();
    expect(column(value.rollouts, "error")).toEqual([null, null]);
    expect(value.dropped.failed).toBe(0);
  });

  test("an outage that outlasts outageTimeoutMs stops the run, and blames no row", async () => {
    const model = await startModel();
    let errors = 0;
    const onProgress = (progress) => {
      errors = progress.errors;
      if (progress.done === 2) void model.close();
    };
    const options = { ...model.options, maxConcurrent: 2, outageTimeoutMs: 300, onProgress };
    await expect((await shared()).generate(rows(20), options)).rejects.toMatchObject(
      refusal("MODEL_UNAVAILABLE", /cannot be reached/),
    );
    expect(errors).toBe(0);
  });

  test("a silent request is said to be overdue, and is then tried again", LONGER_ON_RETRY, async () => {
    const model = await startModel(({ last }) => (model.requests.length === 1 ? never() : last));
    const { codes, onNotice } = noticeLog();
    const options = { ...model.options, requestTimeoutMs: scaled(300), onNotice };
    const result = await (await shared()).runRollout({ question: "q" }, options);
    expect(result.error).toBeNull();
    expect(codes).toEqual(["MODEL_OVERDUE"]);
    expect(column(model.requests, "dropped")).toEqual([true, false]);
  });
});
