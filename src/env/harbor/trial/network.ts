import { RollpoolError } from "../../../core/errors.js";
import type { NetworkMode } from "../tasks/config.js";
import type { HarborTask, TaskEnvironment } from "../tasks/task.js";

export const NETWORK_WITHHELD = {
  code: "NETWORK_WITHHELD",
  name: "network",
  message:
    'Tasks that ask for a network, as Harbor tasks do by default, run without one. If they need it, their scores are too low. Allow it with the argument "network": true.',
};

export function asksForNetwork(task: HarborTask): boolean {
  const modes = task.steps.flatMap(({ agent, verifier }) => [agent.network, verifier.network]);
  return modes.some((mode) => mode !== "no-network");
}

/**
 * Whether one of a task's containers gets the network that the user allows. A container has all of it or none for
 * its whole life, so a task that wants less is refused rather than given more than it asked for.
 */
export function getsNetwork(task: HarborTask, environment: TaskEnvironment): boolean {
  const modes = new Set<NetworkMode>();
  for (const { agent, verifier } of task.steps) {
    if (environment === task.environment) modes.add(agent.network);
    if (environment === (verifier.environment ?? task.environment)) modes.add(verifier.network);
  }
  if (!modes.has("allowlist") && modes.size === 1) return modes.has("public");
  const what = modes.has("allowlist")
    ? 'a network of listed hosts (network_mode = "allowlist")'
    : "a network for only some of what runs in one container (network_mode)";
  throw new RollpoolError(
    "UNSUPPORTED_TASK",
    `It needs ${what}, which rollpool does not support. Without "network": true, it runs with none.`,
  );
}
