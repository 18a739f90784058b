import { SandboxPool } from "rollpool";
import { expect, test } from "vitest";
import { needsBubblewrap } from "../shell/support.js";
import { startModel } from "../support/model-server.js";
import { sandboxSuite } from "../support/sandbox-suite.js";

sandboxSuite((context) => {
  needsBubblewrap(context);
  return { driver: "bubblewrap" };
});

test("with network, it reaches a server of the caller's", async () => {
  const { port } = new URL((await startModel()).baseUrl);
  expect((await new SandboxPool({ network: true }).run(`: <>/dev/tcp/127.0.0.1/${port}`)).end).toBe(0);
});

test("what it cannot honour is refused", async () => {
  expect(() => new SandboxPool({ driver: "bubblewrap", image: "debian" })).toThrow(/cannot run an image/);
  expect(() => new SandboxPool({ limits: { cpus: 1 } })).toThrow(/cannot limit cpus/);
  await expect(new SandboxPool({ user: "nobody" }).run("true")).rejects.toThrow(/only the user root/);
});
