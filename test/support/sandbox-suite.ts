import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import type { Sandbox, SandboxSettings } from "rollpool";
import { afterAll, beforeEach, expect, onTestFinished, type TestContext, test, vi } from "vitest";
import { copyIn } from "../../dist/src/sandbox/copy-in.js";
import { Shell } from "../../dist/src/sandbox/shell.js";
import { startSandbox } from "../../dist/src/sandbox/start.js";
import { sleeper } from "../shell/support.js";
import { LONGER_ON_RETRY, scaled } from "./clocks.js";
import { writeFiles } from "./program.js";
import { scratchDir } from "./scratch.js";

const codeOf = (call: Promise<unknown>): Promise<unknown> =>
  call.then(
    () => "resolved",
    (error) => error.code,
  );

/** What every driver must do. `choose` skips the test if the driver is missing, and gives the options that pick it. */
export function sandboxSuite(choose: (context: TestContext) => object): void {
  let driver: object;
  /** Tests that do no harm share this one. */
  let sandbox: Sandbox;
  beforeEach(async (context) => {
    driver = choose(context);
    const limits = { memoryMb: 200, processes: 128 };
    sandbox ??= await startSandbox({ ...driver, cwd: "/app", env: { KEPT: "a 'b'\n" }, limits });
  });
  afterAll(() => sandbox?.stop());

  async function start(settings: SandboxSettings = {}): Promise<Sandbox> {
    const own = await startSandbox({ ...driver, ...settings });
    onTestFinished(() => own.stop());
    return own;
  }

  test("a command has its status, both streams, input, and the sandbox's defaults unless it has its own", async () => {
    expect(await sandbox.run('pwd; printf %s "$KEPT" >/dev/stderr; exit 3')).toEqual({
      end: 3,
      stdout: "/app\n",
      stderr: "a 'b'\n",
    });
    const own = await sandbox.run("pwd; echo $KEPT; cat", { cwd: "/tmp", env: { KEPT: "c" }, input: "é" });
    expect(own.stdout).toBe("/tmp\nc\né");
    expect((await sandbox.run(`echo ${"x".repeat(200_000)} | wc -c`)).stdout).toBe("200001\n");
    expect((await sandbox.run("true", { input: Buffer.alloc(1e6) })).end).toBe(0);
    expect((await sandbox.run("no-such-program")).end).toBe(127);
    expect(await sandbox.run("echo ran", { cwd: "/none" })).toMatchObject({ end: 1, stdout: "" });
  });

  test("output comes back as written, even if it looks like the channel's own, and is bounded", async () => {
    const everyByte = String.fromCharCode(...Array(128).keys());
    const text = `${everyByte}é\n1 x 0\n2 c gone\n~ $'a' ''`.repeat(40);
    expect((await sandbox.run("cat; echo 1 x 0 >/proc/1/fd/1", { input: text })).stdout).toBe(text);
    const { stdout } = await sandbox.run("printf 'a%0999998dz' 0", { maxOutputBytes: 8 });
    expect(stdout).toBe("a000\n[999992 bytes left out]\n000z");
  });

  test("commands run at once, and each gets its own output", async () => {
    await sandbox.run("mkfifo /tmp/meet");
    const [reader] = await Promise.all([sandbox.run("cat /tmp/meet"), sandbox.run("echo met >/tmp/meet")]);
    expect(reader.stdout).toBe("met\n");
    const letters = [..."abcdef"];
    const results = await Promise.all(letters.map((letter) => sandbox.run(`yes ${letter} | head -n 20000`)));
    expect(results.map(({ stdout }) => stdout)).toEqual(letters.map((letter) => `${letter}\n`.repeat(20_000)));
  });

  test(
    "a time limit or a signal ends all that the command started, and no service of another",
    LONGER_ON_RETRY,
    async () => {
      const [service, stray] = [sleeper(), sleeper()];
      const started = await sandbox.run(
        `${service.sleep} & (while sleep 0.1; do echo log; echo >>/tmp/beats; done) & echo up`,
      );
      expect(started.stdout).toMatch(/^up\n/);
      const command = `trap '' TERM; echo so far; (setsid ${stray.sleep} &); ${stray.sleep}`;
      expect(await sandbox.run(command, { timeoutMs: scaled(500) })).toMatchObject({ end: "time", stdout: "so far\n" });
      await expect.poll(stray.running).toBe(0);

      const abort = new AbortController();
      const aborted = sandbox.run(stray.sleep, { signal: abort.signal });
      await expect.poll(stray.running).toBe(1);
      abort.abort(new Error("enough"));
      await expect(aborted).rejects.toThrow("enough");
      await expect.poll(stray.running).toBe(0);

      expect(service.running()).toBe(1);
      await sandbox.run("rm /tmp/beats");
      await expect.poll(() => sandbox.readFile("/tmp/beats")).toBeDefined();
    },
  );

  test("files hold any bytes, anywhere, and a refusal does not end the sandbox", async () => {
    const bytes = randomBytes(100_000);
    await sandbox.writeFile("/opt/new/it's -a", bytes, { mode: 0o751 });
    await sandbox.writeFile("empty", "");
    expect(await sandbox.readFile("/opt/new/it's -a")).toEqual(bytes);
    expect((await sandbox.run("stat -c %a /opt/new/*; wc -c <empty; mkfifo pipe")).stdout).toBe("751\n0\n");
    expect(await sandbox.readFile("absent")).toBeUndefined();
    const refused = [
      sandbox.readFile("/opt/new/it's -a", { maxBytes: 99_999 }),
      sandbox.readFile("pipe"),
      sandbox.writeFile("pipe", "x"),
      sandbox.writeFile("empty/below", "x"),
    ];
    expect(await Promise.all(refused.map(codeOf))).toEqual(refused.map(() => "SANDBOX_FILE_FAILED"));
  });

  test("a folder goes in with its modes, links and bytes, past a link that was in its way", async () => {
    const from = scratchDir();
    const bytes = randomBytes(70_000);
    const oddName = Buffer.from([0x2f, 0xff, 0x0a, 0x27]);
    writeFiles(from, { "deep/er/.run": "#!/bin/sh\n" });
    chmodSync(join(from, "deep/er/.run"), 0o750);
    writeFileSync(Buffer.concat([Buffer.from(from), oddName]), bytes);
    mkdirSync(join(from, "empty"), { mode: 0o700 });
    symlinkSync("../nowhere", join(from, "link"));
    await sandbox.run("mkdir /copy /elsewhere; ln -s /elsewhere /copy/deep");
    await copyIn(sandbox, from, "/copy");
    expect((await sandbox.run("ls /elsewhere")).stdout).toBe("");

    const inCopy = async (command: string) => (await sandbox.run(`cd /copy; ${command}`)).stdout;
    expect(await inCopy("sha256sum <$'\\xff\\n\\x27'")).toBe(
      `${createHash("sha256").update(bytes).digest("hex")}  -\n`,
    );
    expect(await inCopy("stat -c %a deep/er/.run empty")).toBe("750\n700\n");
    expect(await inCopy("readlink link")).toBe("../nowhere\n");
    expect(await inCopy("cat deep/er/.run")).toBe("#!/bin/sh\n");
  });

  test(
    "a shell keeps its state past exit, set -e and a time limit, apart from other shells",
    LONGER_ON_RETRY,
    async () => {
      const shell = new Shell(sandbox);
      await shell.run("cd /tmp; plain=1; export shown=$'2\\n'; unset KEPT; say() { echo $plain; }; exit 4");
      expect(await shell.run("set -e; plain=3; false; plain=4")).toEqual({ end: 1, output: "" });
      expect((await shell.run("cd /; sleep 100", { timeoutMs: scaled(200) })).end).toBe("time");
      const show = 'pwd; say >&2; printenv shown; false; echo "[$KEPT]"';
      expect(await shell.run(show)).toEqual({ end: 0, output: "/tmp\n3\n2\n\n[]\n" });
      expect((await new Shell(sandbox).run("pwd; echo $plain")).output).toBe("/app\n\n");
    },
  );

  test("it knows its own user and localhost", async () => {
    expect((await sandbox.run("whoami; getent hosts localhost")).stdout).toMatch(/^root\n\S+\s+localhost/);
  });

  test("it has none of the caller's variables, files or network, and mounts are read-only", async () => {
    const [shown, hidden] = [scratchDir(), scratchDir()];
    writeFiles(shown, { note: "shown" });
    writeFiles(hidden, { note: "hidden" });
    const answer = () => createServer((socket) => socket.end("answered"));
    const [onPort, onPath] = [answer().listen(0, "127.0.0.1"), answer().listen(join(shown, "socket"))];
    await Promise.all([once(onPort, "listening"), once(onPath, "listening")]);
    onTestFinished(() => {
      onPort.close();
      onPath.close();
      vi.unstubAllEnvs();
    });
    for (const name of ["SANDBOX_TEST_MARK", "ftp_proxy"]) vi.stubEnv(name, "marked");
    const own = await start({ mounts: [{ source: shown, target: "/mnt/shown" }] });

    expect((await own.run("cat /proc/[0-9]*/environ | grep -ac marked")).stdout).toBe("0\n");
    expect((await own.run(`cat /mnt/shown/note ${hidden}/note`)).stdout).toBe("shown");
    expect((await own.run("echo >/mnt/shown/note")).stderr).toMatch(/Read-only/);
    expect((await own.run(`: <>/dev/tcp/127.0.0.1/${onPort.address().port}`)).stderr).toMatch(/refused/);
    expect((await own.run("grep -o '^ *[a-z0-9]*:' /proc/net/dev")).stdout).not.toMatch(/eth|en/);
    const connect =
      "import socket; s = socket.socket(socket.AF_UNIX); s.connect('/mnt/shown/socket'); print(s.recv(9))";
    expect((await own.run("python3", { input: connect })).stdout).toBe("b'answered'\n");
  });

  test("a command that takes too much memory, or kills all that it can, ends and the sandbox goes on", async () => {
    const hog = "import time; held = b'x' * 400 * 2**20; time.sleep(100)";
    expect((await sandbox.run("python3", { input: hog })).end).toBe(137);
    expect((await sandbox.run("kill 1; kill -9 1; kill -9 -1; sleep 100")).end).toBe(137);
    expect(await sandbox.run("kill -9 $PPID; sleep 1; echo late")).toMatchObject({ end: 137, stdout: "late\n" });
    expect((await sandbox.run("cd /; rm -r /app")).end).toBe(0);
    expect((await sandbox.run("pwd")).stdout).toBe("/app\n");
  });

  test("too many processes are the command's fault", async () => {
    const own = await start({ limits: { processes: 32 } });
    const many = own.run("for _ in {1..100}; do sleep 100 & done; wait; echo all ran", { timeoutMs: scaled(1000) });
    const outcome = await many.then(
      ({ stderr }) => stderr,
      ({ code }) => code,
    );
    expect(outcome).toMatch(/fork: retry|SANDBOX_DESTROYED/);
  });

  test("a full disk is the command's fault, and is its sandbox's alone", async () => {
    const own = await start({ limits: { diskMb: 8 } });
    const outcome = await own.run("head -c 50M /dev/zero >/log && sleep 100").then(
      ({ stderr }) => stderr,
      ({ code }) => code,
    );
    expect(outcome).toMatch(/No space left|SANDBOX_DESTROYED/);
    expect((await sandbox.run("head -c 10M /dev/zero >/fits")).end).toBe(0);
  });

  test("a sandbox without its programs is destroyed, and one that is stopped leaves no process", async () => {
    const own = await start();
    const { sleep, running } = sleeper();
    const pending = codeOf(own.run(`${sleep} & ${sleep}`));
    await expect.poll(running).toBe(2);
    await own.run("rm -f /bin /lib /lib64");
    expect(await codeOf(own.run("true"))).toBe("SANDBOX_DESTROYED");
    await own.stop();
    expect(running()).toBe(0);
    expect(await Promise.all([pending, codeOf(own.run("true"))])).toEqual(["CLOSED", "CLOSED"]);
  });

  test("bad options are refused by name", async () => {
    await expect(sandbox.run("true", { env: { "a b": "" } })).rejects.toThrow(/env/);
    await expect(sandbox.run("true", { timeout: 5 })).rejects.toThrow(/timeoutMs/);
    await expect(sandbox.run("\0")).rejects.toThrow(/NUL/);
    await expect(start({ mounts: [{ source: "/no/such", target: "/a" }] })).rejects.toThrow(/nothing to mount/);
  });
}
