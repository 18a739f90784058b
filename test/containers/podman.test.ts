import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { SandboxPool } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { agent, play, sleeper } from "../shell/support.js";
import { BASE_IMAGE as image, needsPodman } from "../support/containers.js";
import { checkout, writeFiles } from "../support/program.js";
import { sandboxSuite } from "../support/sandbox-suite.js";
import { scratchDir } from "../support/scratch.js";

sandboxSuite((context) => ({ driver: "podman", image: needsPodman(context) }));

const podman = (...args: string[]): string => execFileSync("podman", args, { encoding: "utf8" }).trim();
/** A container says which it is, since other tests have containers too. */
const OWN_ID = "grep -om 1 'containers/[0-9a-f]\\{64\\}' /proc/self/mountinfo | cut -d / -f 2";
const exists = (id: string): boolean => podman("ps", "--all", "--quiet", `--filter=id=${id}`) !== "";

test("commands run as any user, with that user's groups, home and permissions", async () => {
  await new SandboxPool({ image, user: "nobody", cwd: "/made" }).use(async (sandbox) => {
    await sandbox.run("useradd -m -G staff ada; echo secret >/root/own", { user: "root" });
    expect((await sandbox.run("whoami; touch here >/dev/stdout")).stdout).toBe("nobody\n");
    expect((await sandbox.run("id -Gn; echo ~", { user: "ada" })).stdout).toBe("ada staff\n/home/ada\n");
    expect((await sandbox.run("id -u; id -G", { user: "1234:99" })).stdout).toBe("1234\n99\n");
    await expect(sandbox.readFile("/root/own")).rejects.toMatchObject({ code: "SANDBOX_FILE_FAILED" });
    await expect(sandbox.run("true", { user: "absent" })).rejects.toThrow(/no user named absent/);
  });
});

test("an image's user, folder, variables and entry point apply", async () => {
  const made = podman("create", "--pull=never", image, "true");
  const entrypoint = `ENTRYPOINT ["sh", "-c", "echo $0 >/tmp/entered"]`;
  const changes = ["USER nobody", "WORKDIR /srv", "ENV UID=7", entrypoint].map((change) => `--change=${change}`);
  const own = podman("commit", "--quiet", ...changes, made);
  onTestFinished(() => {
    podman("rm", made);
    podman("rmi", own);
  });
  await new SandboxPool({ image: own, entrypoint: true }).use(async (sandbox) => {
    expect((await sandbox.run("whoami; pwd; printenv UID")).stdout).toBe("nobody\n/srv\n7\n");
    await expect.poll(async () => String(await sandbox.readFile("/tmp/entered"))).toBe("sh\n");
  });
});

test("a container that is removed from outside is an error, as is a missing image", async () => {
  await new SandboxPool({ image }).use(async (sandbox) => {
    podman("kill", (await sandbox.run(OWN_ID)).stdout.trim());
    await expect(sandbox.run("true")).rejects.toMatchObject({ code: "SANDBOX_FAILED" });
  });
  await expect(new SandboxPool({ image: "localhost/absent" }).run("true")).rejects.toThrow(/has no image/);
});

test("a ShellEnv runs in a container, and scores a rollout that overfills it", async () => {
  const options = { sandbox: { image, user: "nobody", limits: { diskMb: 16 } }, verify: '[ -s "$WORKSPACE/answer" ]' };
  const [good, hog] = await Promise.all([
    play(["cd /tmp", "pwd; whoami | tee $WORKSPACE/answer"], options),
    play(["echo 1 >answer; head -c 64M /dev/zero >log.txt; sleep 100"], options),
  ]);
  expect(good).toMatchObject({ reward: 1, outputs: ["[no output]", "/tmp\nnobody\n"] });
  expect(hog).toMatchObject({ reward: 0, error: null, outputs: [expect.stringMatching(/limit of 16 MiB/)] });
});

test.each(["0", "1"])("a killed caller with %s workers leaves no process and no container", async (workers) => {
  const { sleep, running } = sleeper();
  const model = await agent(OWN_ID, `${sleep} & ${sleep}`);
  const cwd = scratchDir();
  const options = `dataset: [{ question: "Go." }], tasks: () => ({ verifier: { "verify.sh": "true" } })`;
  writeFiles(cwd, {
    "env.ts": `import { ShellEnv } from "rollpool";\nexport default () => new ShellEnv({ ${options}, sandbox: { image: "${image}" } });`,
  });
  const args = ["eval", "./env.ts", "-w", workers, "-m", "m", "-b", model.baseUrl];
  const caller = spawn(process.execPath, [join(checkout, "dist/src/cli/main.js"), ...args], { cwd, stdio: "ignore" });
  onTestFinished(() => void caller.kill("SIGKILL"));
  await expect.poll(running).toBe(2);
  const id = model.requests.at(-1).body.messages.at(-1).content.trim();
  expect(exists(id)).toBe(true);
  caller.kill("SIGKILL");
  await expect.poll(running).toBe(0);
  await expect.poll(() => exists(id), { interval: 250 }).toBe(false);
});
