import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment, ShellEnv } from "rollpool";
import { expect, onTestFinished, test, vi } from "vitest";
import { Launcher } from "../../dist/src/sandbox/bubblewrap/launch.js";
import { startModel } from "../support/model-server.js";
import { checkout, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { agent, needsSandbox, play, sleeper, watchFolders } from "./support.js";

needsSandbox();

function setVariable(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("a server and a file of the caller's are in reach only when unconfined, and its variables never", async () => {
  const home = scratchDir();
  writeFiles(home, { note: "private" });
  setVariable("HOME", home);
  setVariable("SHELL_TEST_MARK", "marked");
  const { port } = new URL((await startModel()).baseUrl);
  const moves = [`: <>/dev/tcp/127.0.0.1/${port} && echo reached`, `cat ${home}/note`, "env | grep -c marked"];
  expect((await play(moves, { unconfined: true })).outputs).toEqual(["reached\n", "private", "0\n[exit status 1]"]);
  expect((await play([...moves, "grep -c marked /proc/1/environ"])).outputs).toEqual(
    [/refused/, /No such file/, /^0\n/, /^0\n|denied/].map((one) => expect.stringMatching(one)),
  );
});

test("only system folders are there, read-only, and a command has no privileges", async () => {
  const { outputs } = await play([
    "ls / | grep -Ev '^(s?bin|lib.*)$' | xargs; ls -A /tmp",
    `awk '$2 ~ "^/(usr|proc|etc/alternatives)?$" { print substr($4, 1, 2) }' /proc/mounts | sort -u`,
    "grep CapEff /proc/self/status",
  ]);
  expect(outputs).toEqual(["dev etc proc tmp usr workspace\n", "ro\n", "CapEff:\t0000000000000000\n"]);
});

test("tasks that are installed in a system folder are covered", () => {
  const folders = { workspace: scratchDir(), temporary: scratchDir() };
  const { prefix } = new Launcher(false).launch(folders, ["/usr/share/doc", "/usr/share", "/usr/bin", scratchDir()]);
  const covered = prefix.filter((_, at) => prefix[at - 1] === "--tmpfs");
  expect(covered.filter((path) => !process.cwd().startsWith(path))).toEqual(["/usr/share"]);
});

test("a process that starts its own session ends too, and a command that ends its group harms nothing", async () => {
  const { sleep, running } = sleeper();
  const result = await play([`setsid ${sleep} & sleep 0.2`, "kill -9 0", "echo on"]);
  expect(result.outputs).toEqual(["[no output]", "[exit status 137]", "on\n"]);
  await expect.poll(running).toBe(0);
});

test("without a working sandbox it refuses at load with the way out, and runs if told to be unconfined", async () => {
  const bin = scratchDir();
  setVariable("PATH", bin);
  const refusal = (cause: string) => ({
    code: "SANDBOX_FAILED",
    message: expect.stringMatching(new RegExp(`${cause}.*"unconfined": true`)),
  });
  await expect(loadEnvironment("shell")).rejects.toMatchObject(refusal("apt install bubblewrap"));
  writeFileSync(join(bin, "bwrap"), "#!/bin/sh\necho no namespaces >&2; exit 1", { mode: 0o755 });
  await expect(loadEnvironment("shell")).rejects.toMatchObject(refusal("no namespaces"));
  expect((await play(["echo hi"], { unconfined: true })).outputs).toEqual(["hi\n"]);
  expect(() => new ShellEnv({ tasks: bin, unconfined: "false" })).toThrow(/unconfined/);
});

test("a sandbox that breaks during a run is an error, and not a failed command or a zero", async () => {
  const bin = scratchDir();
  const script = `#!/bin/sh\n[ -e ${bin}/probed ] && echo broken >&2 && exit 1\ntouch ${bin}/probed`;
  writeFileSync(join(bin, "bwrap"), script, { mode: 0o755 });
  setVariable("PATH", bin);
  const { reward, error } = await play([]);
  expect(existsSync(join(bin, "probed"))).toBe(true);
  expect([reward, error.message]).toEqual([null, expect.stringMatching(/could not be started: broken/)]);
});

test.each([
  { workers: "0", unconfined: false },
  { workers: "0", unconfined: true },
  { workers: "1", unconfined: false },
])("a killed caller leaves no process and no folder: %o", async ({ workers, unconfined }) => {
  const folders = watchFolders();
  const { sleep, running } = sleeper();
  const { baseUrl } = await agent(`${sleep} & ${sleep}`);
  const flags = ["-n", "1", "-w", workers, "-m", "m", "-b", baseUrl, "-a", JSON.stringify({ unconfined })];
  const main = join(checkout, "dist/src/cli/main.js");
  const caller = spawn(process.execPath, [main, "eval", "shell", ...flags], { cwd: scratchDir(), stdio: "ignore" });
  onTestFinished(() => void caller.kill("SIGKILL"));
  await expect.poll(running).toBe(2);
  expect(folders()).toHaveLength(1);
  caller.kill("SIGKILL");
  await expect.poll(() => [running(), folders()]).toEqual([0, []]);
});
