import { type Environment, HarborEnv, loadEnvironment, loadRun, type RolloutResult } from "rollpool";
import { onTestFinished, type TestContext, vi } from "vitest";
import { needsPodman } from "../support/containers.js";
import { startModel, toolCall } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

type Options = ConstructorParameters<typeof HarborEnv>[0];

/** Loads tasks in process, with the base image in place of theirs. */
export async function loadTasks(context: TestContext, options: Options): Promise<Environment> {
  const images = { "debian:12": needsPodman(context) };
  vi.stubEnv("ROLLPOOL_CACHE_DIR", scratchDir());
  const env = await loadEnvironment(new HarborEnv({ sandbox: "podman", images, ...options }));
  onTestFinished(async () => {
    await env.close();
    vi.unstubAllEnvs();
  });
  return env;
}

export async function rolloutsIn(runDir: string): Promise<RolloutResult[]> {
  const rollouts = [];
  for await (const rollout of await loadRun(runDir)) rollouts.push(rollout);
  return rollouts;
}

export const bash = (command: string) => toolCall("bash", { command });

/** A model that gives these replies in turn, and then says that it is done. It can play one rollout. */
export function modelThat(...replies: (object | string)[]) {
  return startModel(() => replies.shift() ?? "Done.");
}
