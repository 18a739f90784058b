// Harbor tasks for installed agents to play.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { EnvClient, type EvaluateOptions, loadEnvironment } from "rollpool";
import { afterAll, beforeAll, type TestContext, vi } from "vitest";
import { needsPodman } from "../support/containers.js";
import { scratchDir } from "../support/scratch.js";

/** A shell, a flag parser or a careless encoder would each change this. */
export const INSTRUCTION =
  "--help: write 'é😀' to \"/tmp/done\", not $(touch /tmp/ran) or `id` or $AGENT_HOME.\nThanks.";
export const SOLVE = "id -un >/tmp/done; cat /tmp/done";

const VERIFIER = `#!/bin/bash
[[ $(cat /tmp/done) == nobody && ! -e /tmp/ran ]] && reward=1
echo "\${reward:-0}" >/logs/verifier/reward.txt`;

/** Gives the calling file's tests a cache of their own. Returns where its agents are installed. */
export function useOwnCache(): () => string {
  let cache: string;
  beforeAll(() => {
    cache = mkdtempSync(join(tmpdir(), "rollpool-test-"));
    mkdirSync(join(cache, "agents"));
    vi.stubEnv("ROLLPOOL_CACHE_DIR", cache);
  });
  afterAll(() => rmSync(cache, { recursive: true, force: true }));
  return () => join(cache, "agents");
}

export function writeFiles(files: Record<string, string>): string {
  const folder = scratchDir();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** A task that is solved by running `SOLVE` as its user. With `steps`, each step has its name as its instruction. */
export function writeTask(context: TestContext, { timeoutSec = 150, steps = [] as string[] } = {}): string {
  const config = `[agent]
user = "nobody"
timeout_sec = ${timeoutSec}
[environment]
docker_image = "${needsPodman(context)}"
network_mode = "no-network"
workdir = "/tmp"
`;
  return writeFiles({
    "task.toml": config + steps.map((name) => `[[steps]]\nname = "${name}"\n`).join(""),
    "tests/test.sh": VERIFIER,
    ...(steps.length === 0 && { "instruction.md": INSTRUCTION }),
    ...Object.fromEntries(steps.map((name) => [`steps/${name}/instruction.md`, name])),
  });
}

export async function evaluate(args: object, options: EvaluateOptions, inWorker = false) {
  const env = await (inWorker ? EnvClient.load("harbor", args, { numWorkers: 1 }) : loadEnvironment("harbor", args));
  try {
    return (await env.evaluate({ stateColumns: ["agent_output", "agent_version"], ...options })).rollouts;
  } finally {
    await env.close();
  }
}
