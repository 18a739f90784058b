import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, expect } from "vitest";
import { needsPodman } from "../support/containers.js";
import { needsProgram } from "../support/needs.js";
import { sandboxSuite } from "../support/sandbox-suite.js";

// Docker's own client talks to podman's copy of Docker's API. So this checks our flags, and not Docker's engine.
const folder = mkdtempSync(join(tmpdir(), "rollpool-docker-"));
const socket = join(folder, "socket");
Object.assign(process.env, { DOCKER_HOST: `unix://${socket}`, DOCKER_CONFIG: folder, DOCKER_CONTEXT: "" });
let service: ChildProcess | undefined;

beforeEach(async (context) => {
  if (service) return;
  needsPodman(context);
  needsProgram(context, "docker");
  service = spawn("podman", ["system", "service", "--time=120", `unix://${socket}`], { cwd: folder, stdio: "ignore" });
  await expect.poll(() => existsSync(socket)).toBe(true);
});

afterAll(() => {
  service?.kill();
  rmSync(folder, { recursive: true, force: true });
});

sandboxSuite((context) => ({ driver: "docker", image: needsPodman(context) }));
