import { type Sandbox, SandboxPool } from "rollpool";
import { expect, test } from "vitest";
import { needsSandbox, sleeper } from "../shell/support.js";

needsSandbox();

test("each run has its files in a new sandbox, and one that destroys it resolves", async () => {
  const pool = new SandboxPool();
  const files = { "src/double.sh": "read n; echo $((2 * n))" };
  expect(await pool.run("bash src/double.sh", { files, input: "21\n" })).toEqual({
    end: 0,
    stdout: "42\n",
    stderr: "",
  });
  expect((await pool.run("ls")).stdout).toBe("");
  const crowded = new SandboxPool({ limits: { processes: 32 } });
  expect((await crowded.run("for _ in {1..50}; do sleep 100 & done; wait")).end).toBe("destroyed");
});

test("no more than maxConcurrent are in use, and work that throws gives its place back", async () => {
  const pool = new SandboxPool({ maxConcurrent: 2 });
  let inUse = 0;
  let most = 0;
  const work = async (sandbox: Sandbox): Promise<never> => {
    most = Math.max(most, ++inUse);
    await expect.poll(() => most).toBeGreaterThan(1);
    await sandbox.run("sleep 0.1");
    inUse--;
    throw new Error("done");
  };
  await Promise.all(Array.from({ length: 5 }, () => expect(pool.use(work)).rejects.toThrow("done")));
  expect(most).toBe(2);
});

test("a signal ends both running and waiting work", async () => {
  const pool = new SandboxPool({ maxConcurrent: 1 });
  const { sleep, running } = sleeper();
  const [first, second] = [new AbortController(), new AbortController()];
  const busy = pool.use((sandbox) => sandbox.run(sleep), { signal: first.signal });
  await expect.poll(running).toBe(1);
  const waiting = pool.run("true", { signal: second.signal });
  setTimeout(() => second.abort(new Error("second")), 20);
  await expect(waiting).rejects.toThrow("second");
  first.abort(new Error("first"));
  await expect(busy).rejects.toThrow("first");
  expect(running()).toBe(0);
});
