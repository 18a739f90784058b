import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { isolations } from "../support/backends.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { baseline, healthy, loadUnruly, pidsIn, startCaller, startGatedModel, until } from "./unruly.js";

describe.each(isolations)("a paused caller of a %s pool", (isolation) => {
  test("2,000 replies of 64 KB each come once, though the reader pauses", LONGER_ON_RETRY, async () => {
    const args = { rows: healthy(2000), replyLength: 65_536 };
    const { env, exits, logged } = await loadUnruly(args, { isolation, stallTimeoutMs: scaled(1500) });
    const seen: number[] = [];
    for await (const { rollouts } of env.stream({ ...baseline, maxConcurrent: 32 })) {
      if (seen.length === 0) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, scaled(2000));
        await sleep(500);
        // Work that is not started holds no memory.
        expect(logged("run").length).toBeLessThan(500);
      }
      for (const { row, completion } of rollouts) seen.push(completion[0]?.content?.length === 65_536 ? row : -1);
    }
    expect(seen).toEqual(args.rows.map((_, row) => row));
    expect(logged("run")).toHaveLength(2000);
    expect(exits).toEqual([]);
  });

  test.skipIf(process.platform === "win32")(
    "stopped with its workers and continued, it blames nobody",
    LONGER_ON_RETRY,
    async () => {
      const model = await startGatedModel();
      const pool = { isolation, numWorkers: 1, stallTimeoutMs: scaled(1000) };
      const caller = startCaller({ args: { rows: healthy(1) }, pool, call: model.options });
      await until(() => model.load.now).toBe(1);
      const pids = [caller.child.pid ?? Number.NaN, ...pidsIn(caller.printed())];
      expect(pids).toHaveLength(isolation === "process" ? 2 : 1);
      for (const pid of pids) process.kill(pid, "SIGSTOP");
      await sleep(scaled(1600));
      for (const pid of pids) process.kill(pid, "SIGCONT");
      model.open();
      expect(await caller.result()).toMatchObject({ outcome: [{ error: null, attempts: 1 }], stats: { stalls: 0 } });
    },
  );
});
