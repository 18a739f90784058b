import { ShellEnv } from "rollpool";
import { expect, test } from "vitest";
import { needsSandbox, play } from "./support.js";

needsSandbox();

test("one rollout that fills its disk scores 0, and those beside it score 1", async () => {
  const options = { verify: 'grep -q done "$WORKSPACE/answer"', sandbox: { limits: { diskMb: 16 } } };
  const hog = play(["echo done >answer; yes >log.txt"], options);
  const others = Array.from({ length: 3 }, () => play(["head -c 10M /dev/zero >big && echo done >answer"], options));
  const results = await Promise.all([hog, ...others]);
  expect(results.map(({ error }) => error)).toEqual([null, null, null, null]);
  expect(results.map(({ reward }) => reward)).toEqual([0, 1, 1, 1]);
  expect((await hog).outputs[0]).toMatch(/No space left/);
});

test("memory, processes and shared memory are limited, and the rollout goes on", async () => {
  const { outputs, reward } = await play(
    [
      `python3 -c "import time; held = b'x' * 200 * 2**20; time.sleep(100)"`,
      "for _ in {1..50}; do sleep 100 & done; wait",
      "head -c 20M /dev/zero >/dev/shm/big; rm /dev/shm/big; touch /dev/big",
    ],
    { sandbox: { limits: { memoryMb: 64, processes: 32, diskMb: 16 } } },
  );
  expect(outputs.slice(0, 2)).toEqual(["[stopped at the memory limit]", "[stopped at the limit on processes]"]);
  expect(outputs[2]).toMatch(/No space left.*Read-only/s);
  expect(reward).toBe(1);
});

test("by default the disk is limited, and a command knows its user and localhost", async () => {
  const { outputs } = await play(["df -m --output=size . | tail -n 1", "whoami && getent hosts localhost"]);
  expect(outputs[0].trim()).toBe("2048");
  expect(outputs[1]).toMatch(/^(root|sandbox)\n\S+\s+localhost\n$/);
});

test.each([
  [{ sandbox: "podman" }, /podman needs an image/],
  [{ sandbox: "chroot" }, /sandbox.driver/],
  [{ sandbox: { network: true } }, /need lasting: true/],
  [{ sandbox: { image: "debian", lasting: false } }, /only bubblewrap/],
  [{ sandbox: "bubblewrap", unconfined: true }, /cannot both/],
])("a sandbox option that cannot be honoured is refused: %j", (options, message) => {
  expect(() => new ShellEnv({ tasks: () => ({ verifier: {} }), ...options })).toThrow(message);
});
