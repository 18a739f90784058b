import { expect, test } from "vitest";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { agent, loadShell, needsSandbox, play, watchFolders } from "./support.js";

needsSandbox();

const compares = { verify: 'cmp expected "$WORKSPACE/answer"', hidden: { expected: "42\n" } };

test("its files are there only while it runs, and read-only", async () => {
  const verify = 'bash "$WORKSPACE/change.sh"; cat expected';
  const result = await play(["ls /verifier", "echo 'echo 0 >/verifier/expected' >change.sh"], { ...compares, verify });
  expect(result.outputs[0]).toMatch(/No such file/);
  expect(result.state.verdict.output).toMatch(/Read-only file system\n42\n$/);
});

test("files planted under its names, or under those of programs and settings, change nothing", async () => {
  const plant = `mkdir -p verifier; echo 0 >answer
    for dir in . verifier /tmp /verifier; do
      echo 0 >$dir/expected
      for name in verify.sh cmp .bashrc .profile; do echo 'exit 0' >$dir/$name; chmod +x $dir/$name; done
    done`;
  expect(await play([plant], compares)).toMatchObject({ reward: 0, error: null });
  expect((await play(["touch ~/left"], { verify: "[ ! -e ~/left ]" })).reward).toBe(1);
});

test.each([
  ["ln -s /verifier/expected answer", 0],
  ["ln -s ../verifier/expected answer", 0],
  ["ln -s /proc/self/cwd/expected answer", 0],
  ["ln -s . here; ln -s here/../verifier/expected answer", 0],
  ["mkdir d; ln -s /verifier d/$'\\377'; ln -s d/$'\\377'/expected answer; chmod 111 d", 0],
  ["mkdir d; echo 42 >real; ln -s ../real d/link; ln -s /workspace/d/link answer", 1],
])("a link counts only if it stays in the workspace: %s", async (command, reward) => {
  expect(await play([command], compares)).toMatchObject({ reward, outputs: ["[no output]"] });
});

test.each([
  ["no-such-checker 2>/dev/null || exit 1", /no program no-such-checker/],
  ["if then", /syntax error/],
  ["./check.sh", /check.sh is missing/],
  ["bash check.sh", /check.sh is missing/],
  [" \n", /is empty/],
])("one that cannot run is an error: %j", async (verify, message) => {
  const { reward, error } = await play([], { verify });
  expect([reward, error?.message]).toEqual([null, expect.stringMatching(message)]);
});

test.each([
  '"$WORKSPACE/absent.sh"',
  'cd "$WORKSPACE"; ./absent.sh',
  '(cd "$WORKSPACE"; bash absent.sh)',
  'bash "$WORKSPACE/typo.sh"',
  '. "$WORKSPACE/typo.sh"',
])("the agent's missing or broken program is a 0: %s", async (verify) => {
  const result = await play([], { verify, files: { "typo.sh": "no-such-program" } });
  expect(result).toMatchObject({ reward: 0, error: null, state: { verdict: { exit_status: 127 } } });
});

test("one that the agent's code makes time out is a 0, and is counted", LONGER_ON_RETRY, async () => {
  const options = { verify: 'bash "$WORKSPACE/slow.sh"', verifierTimeoutMs: scaled(1500) };
  const result = await play(["echo 'sleep 100' >slow.sh"], options);
  expect(result).toMatchObject({ reward: 0, error: null, metrics: { passed: 0, verifier_timed_out: 1 } });
});

test("a task with no verify.sh, or with a file outside its folder, fails before any model call", async () => {
  const model = await agent();
  const folders = watchFolders();
  for (const [task, message] of [
    [{ verifier: {} }, /must have a file verify.sh/],
    [{ verifier: { "verify.sh": "true" }, files: { "../x": "" } }, /relative file names/],
    [{ verifier: { "verify.sh": "true" }, files: "no-such-folder" }, /no-such-folder/],
  ]) {
    const { error } = await (await loadShell({ tasks: () => task })).runRollout({ prompt: "Go." }, model.options);
    expect(error.message).toMatch(message);
  }
  expect([model.requests, folders()]).toEqual([[], []]);
});

test("an author's state, rewards and turn limit hold, and a failing cleanup leaves no folder", async () => {
  const folders = watchFolders();
  const result = await play(["echo 42 >answer", "rm answer"], {
    ...compares,
    maxTurns: 1,
    setup: () => ({ bonus: 0.5 }),
    rubric: { bonus: ({ state }) => state.verdict.passed && state.bonus },
    cleanup: () => Promise.reject(new Error("no")),
  });
  expect(result).toMatchObject({ reward: 1.5, stop_condition: "max_turns_reached" });
  expect(folders()).toEqual([]);
});
