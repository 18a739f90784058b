import { loadEnvironment } from "rollpool";
import { describe, expect, test } from "vitest";
import { eventLog, patiently } from "../conformance/suite.js";
import { isRunning } from "../pool/unruly.js";
import { isolations, loadPool } from "../support/backends.js";
import { runCli, startCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { writeFiles } from "../support/program.js";
import { needsPython3, notedPids, ONE_ROW, pythonFile, SCRIPTED_PY } from "../support/python.js";
import { fixture, scratchDir } from "../support/scratch.js";

needsPython3();

const FINDS_DEEDS = `import sys\nsys.path.append(${JSON.stringify(fixture("trl"))})\nfrom deeds import do\n`;
const started = (log: string) => expect.poll(() => notedPids(log).filter(isRunning), patiently).toHaveLength(3);
const ended = (pids: number[]) => expect.poll(() => pids.filter(isRunning), patiently).toEqual([]);

describe.runIf(process.platform === "linux")("on Linux, where detached children can be found", () => {
  test.each(["--isolation=process", "--isolation=thread", "--num-workers=0"])(
    "with %s, SIGKILL of the caller ends a Python that is stuck inside C, and all that it started",
    async (flag) => {
      const { log } = eventLog();
      const file = pythonFile(`${FINDS_DEEDS}def reward(**_): do("children:regex", ${JSON.stringify(log)})${ONE_ROW}`);
      const { child } = startCli(["eval", file, "-m", "m", "-b", (await startModel()).baseUrl, flag]);
      await started(log);
      child.kill("SIGKILL");
      await ended(notedPids(log));
    },
  );

  test("SIGKILL of a worker ends its Python, and all that it started", async () => {
    const { log } = eventLog();
    const env = await loadPool(SCRIPTED_PY, {}, { numWorkers: 1 });
    await env.score([{ question: "q", in_reward: "children", log }], ["a"]);
    await started(log);
    process.kill(Number(env.stats().workers[0].pid), "SIGKILL");
    await ended(notedPids(log));
  });

  test.each(isolations)("a %s that is recycled or has stalled takes them with it", async (isolation) => {
    const options = { isolation, numWorkers: 1, maxGroupsPerWorker: 1, maxWorkerAttempts: 1, stallTimeoutMs: 1000 };
    const env = await loadPool(SCRIPTED_PY, {}, options);
    for (const in_reward of ["children", "children:spin"]) {
      const { log } = eventLog();
      await env.score([{ question: "q", in_reward, log }], ["a"]);
      expect(notedPids(log).length).toBeGreaterThanOrEqual(3);
      await ended(notedPids(log));
    }
  });

  test.each([
    ["is not selected", "", "", { sources: ["two"] }],
    ["is held out", "held_out = true", "", { held_out: false }],
    ["is followed by one that fails", "", "raise ValueError('broken')", {}],
  ])("a plan's source that %s leaves no process", async (_, setting, lastLine, args) => {
    const { log } = eventLog();
    const dir = scratchDir();
    const module = `def reward(**_): return [1]${ONE_ROW}`;
    writeFiles(dir, {
      "plan.toml": `[sources.one]\nenv = "./one.py"\n${setting}\n[sources.two]\nenv = "./two.py"\n`,
      "one.py": `${FINDS_DEEDS}do("children", ${JSON.stringify(log)})\n${module}`,
      "two.py": `${module.replace('"q"', '"other"')}${lastLine}`,
    });
    const env = await loadEnvironment(`${dir}/plan.toml`, args).catch((error: Error) => error);
    expect(env instanceof Error).toBe(lastLine !== "");
    if (!(env instanceof Error)) expect(await env.getDataset()).toMatchObject([{ source: "two" }]);
    expect(notedPids(log)).toHaveLength(3);
    await ended(notedPids(log));
    if (!(env instanceof Error)) await env.close();
  });

  test("a command ends, although its module left a thread and children running", async () => {
    const { log } = eventLog();
    const thread = "import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()";
    const code = `${FINDS_DEEDS}${thread}\ndo("children", ${JSON.stringify(log)})\ndef reward(**_): return [1]${ONE_ROW}`;
    const { status } = await runCli([
      "eval",
      pythonFile(code),
      "-m",
      "m",
      "-b",
      (await startModel()).baseUrl,
      "-w",
      "1",
    ]);
    expect(status).toBe(0);
    expect(notedPids(log)).toHaveLength(3);
    await ended(notedPids(log));
  });
});
