import { RollpoolError, type SandboxSettings } from "rollpool";
import { expect, test } from "vitest";
import { startSandbox } from "../../dist/src/sandbox/start.js";
import { needsSandbox, play, sleeper, watchFolders } from "./support.js";

needsSandbox();

const sandbox = { lasting: true };
const compares = { sandbox, verify: 'cmp expected "$WORKSPACE/answer"', hidden: { expected: "42\n" } };

test("the shell's state, files anywhere and a service last until the verifier has run, and no longer", async () => {
  const folders = watchFolders();
  const { sleep, running } = sleeper();
  const { outputs, reward } = await play(
    [
      `mkdir /srv; cd /srv; word=kept; ${sleep} & echo $! >pid`,
      { path: "given", old_text: "old", new_text: "new" },
      { path: "absent", old_text: "old", new_text: "new" },
      "echo $PWD $word; cat $WORKSPACE/given; ls /verifier",
    ],
    { sandbox, files: { given: "old\n" }, verify: 'kill -0 "$(cat /srv/pid)"' },
  );
  expect(outputs).toEqual(
    [/no output/, /^Edited/, /no file absent/, /^\/srv kept\nnew\n.*No such file/].map((one) =>
      expect.stringMatching(one),
    ),
  );
  expect(reward).toBe(1);
  expect([running(), folders()]).toEqual([0, []]);
});

test.each([
  ["echo 42 >real; ln -s real answer", 1],
  ["ln -s /verifier/expected answer", 0],
  ["mkdir /verifier; echo 0 | tee answer >/verifier/expected", 0],
  ["echo 42 >answer; rm /bin /lib /lib64", 0],
])("what the agent leaves is scored: %s", async (command, reward) => {
  expect(await play([command, "true"], compares)).toMatchObject({ reward, error: null });
});

test("a verifier that cannot run is an error", async () => {
  expect((await play([], { sandbox, verify: "no-such-checker" })).error.message).toMatch(/no program no-such-checker/);
});

test("a factory gets the settings with their defaults, and its failure is an error", async () => {
  const given: SandboxSettings[] = [];
  const factory = (settings: SandboxSettings) => {
    given.push(settings);
    return startSandbox(settings);
  };
  expect((await play(["echo 42 >answer"], { ...compares, sandbox: factory })).reward).toBe(1);
  expect(given).toMatchObject([{ cwd: "/workspace", network: false, limits: { memoryMb: 2048, processes: 512 } }]);
  const broken = () => Promise.reject(new RollpoolError("SANDBOX_FAILED", "No capacity."));
  expect(await play([], { sandbox: broken })).toMatchObject({
    reward: null,
    error: { message: expect.stringMatching(/No capacity/) },
  });
});
