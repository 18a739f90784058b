import { constants } from "node:buffer";
import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadRun } from "rollpool";
import { describe, expect, test } from "vitest";
import { plainBackends } from "../support/backends.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { type Handler, send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import {
  expectSound,
  loadQuiz,
  QUIZ,
  SERIAL,
  savedRollouts,
  startWriter,
  stopAfter,
  unfinishedRun,
} from "./support.js";

const hang: Handler = () => undefined;
const noQuota: Handler = (_, response) => send(response, 429, { error: { code: "insufficient_quota" } });
const overloaded: Handler = (_, response) => send(response, 503, "down");
const hangUp: Handler = (_, response) => void response.destroy();

describe.each(plainBackends)("$name", ({ load }) => {
  test(
    "an abort, a deadline, no quota and an outage each save what finished, and turn no row into an error",
    LONGER_ON_RETRY,
    async () => {
      const env = await load(QUIZ, { rows: 6 });
      const cases: [string, Handler, object][] = [
        ["CANCELLED", hang, { maxConcurrent: 128, ...stopAfter(4) }],
        ["MODEL_QUOTA", noQuota, {}],
        ["MODEL_UNAVAILABLE", overloaded, {}],
        ["MODEL_UNAVAILABLE", hangUp, {}],
      ];
      for (const [code, fault, extra] of cases) {
        let healthy = false;
        const model = await startModel((request, response) =>
          healthy || /q[01]/.test(request.last) ? request.last : fault(request, response),
        );
        const runDir = scratchDir();
        const options = { ...SERIAL, ...model.options, runDir, resume: true, maxModelRetries: 0 };
        await expect(env.evaluate({ ...options, ...extra })).rejects.toMatchObject({ code, runDir });
        if (fault === hang)
          await expect(env.evaluate({ ...options, deadlineMs: scaled(1000) })).rejects.toMatchObject({
            code: "DEADLINE_EXCEEDED",
            runDir,
          });
        expect((await savedRollouts(runDir)).map(({ reward }) => reward)).toEqual([1, 1, 1, 1]);
        healthy = true;
        expect((await env.evaluate(options)).metadata.num_resumed).toBe(4);
        await expectSound(runDir, 12);
      }
    },
  );
});

describe.skipIf(process.platform === "win32")("a full disk (needs ulimit)", () => {
  const args = { rows: 40 };

  test("during the run keeps the whole groups", async () => {
    const options = { ...SERIAL, runDir: scratchDir(), resume: true };
    const ending = await startWriter({ args, options }, 40).ended;
    expect(ending).toEqual({
      code: "SAVE_FAILED",
      runDir: options.runDir,
      message: expect.stringContaining("Free some disk space"),
    });
    const saved = await savedRollouts(options.runDir);
    expect(saved.length).toBeGreaterThan(0);
    expect((await (await loadQuiz(args)).evaluate(options)).metadata.num_resumed).toBe(saved.length);
    await expectSound(options.runDir, 80);
  });

  test("while finishing keeps the journal, and leaves no half-written file", async () => {
    const { env, runDir } = await unfinishedRun(80, {}, args);
    const options = { ...SERIAL, runDir, resume: true };
    expect(await startWriter({ args, options }, 40).ended).toMatchObject({ code: "SAVE_FAILED", runDir });
    expect(readdirSync(runDir).sort()).toEqual(["journal.jsonl", "run.json"]);
    expect((await env.evaluate(options)).metadata.num_resumed).toBe(80);
    // Nor does it cost a finished run anything.
    expect(await startWriter({ args, options }, 40).ended).toMatchObject({ code: "SAVE_FAILED" });
    await expectSound(runDir, 80);
  });
});

test("a run that could not begin leaves no directory", async () => {
  const [env, model, runDir] = [await loadQuiz(), await startModel(noQuota), join(scratchDir(), "run")];
  const error = await env.evaluate({ ...model.options, runDir }).catch((thrown) => thrown);
  expect([error.code, error.runDir, existsSync(runDir)]).toEqual(["MODEL_QUOTA", undefined, false]);
});

test("a runDir that is a file is refused before any model call", async () => {
  const [env, model, runDir] = [await loadQuiz(), await startModel(), join(scratchDir(), "file")];
  writeFileSync(runDir, "");
  await expect(env.evaluate({ ...model.options, runDir })).rejects.toMatchObject({ code: "SAVE_FAILED" });
  expect(model.requests).toEqual([]);
});

test("results longer in all than any string are saved, resumed, loaded and audited", { timeout: 600_000 }, async () => {
  // A result holds its reply twice.
  const padding = 2 ** 21;
  const rows = Math.ceil(constants.MAX_STRING_LENGTH / (2 * padding)) + 1;
  const [env, runDir] = [await loadQuiz({ rows, padding }), scratchDir()];
  const drain = async (options: object) => {
    const stream = env.stream({ model: "baseline", maxConcurrent: 1, runDir, resume: true, ...options });
    for await (const { rollouts } of stream) expect(rollouts[0]?.reward).toBe(1);
    return stream.metadata;
  };
  await expect(drain(stopAfter(rows - 1))).rejects.toMatchObject({ code: "CANCELLED", runDir });
  expect((await drain({})).num_resumed).toBe(rows - 1);
  expect(statSync(join(runDir, "results.jsonl")).size).toBeGreaterThan(constants.MAX_STRING_LENGTH);
  let next = 0;
  for await (const { row } of await loadRun(runDir)) expect(row).toBe(next++);
  expect(next).toBe(rows);
  await expectSound(runDir, rows);
});
