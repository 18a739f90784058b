// Has an installed agent play one rollout's steps, and decides whether the way that it ended can be graded.
import { RollpoolError } from "../../../core/errors.js";
import type { RunContext } from "../../../records/context.js";
import { accessOf } from "../../rollout-access.js";
import type { StepAgent } from "../step-agent.js";
import { withoutHostValues } from "../trial/variables.js";
import { INSIDE, type InstalledAgent } from "./agent.js";
import { PolicySocket } from "./policy-socket.js";
import { type AgentEnd, runAgent } from "./run.js";

const QUOTED_OUTPUT_LENGTH = 2000;

export async function openPlayer(
  agent: InstalledAgent,
  installation: string,
  context: RunContext,
  hostEnv: readonly string[],
): Promise<StepAgent> {
  const rollout = accessOf(context);
  const socket = await PolicySocket.open();
  const mounts = [
    { source: installation, target: INSIDE.install },
    { source: socket.path, target: INSIDE.socket },
    ...(agent.folder ? [{ source: agent.folder, target: INSIDE.folder }] : []),
  ];
  const state = { agent_version: agent.version, agent_output: [] as string[] };
  context.state = state;
  return {
    adjust: (settings) => ({ ...settings, mounts: [...(settings.mounts ?? []), ...mounts] }),
    async play(step) {
      const callsBefore = rollout.agentCalls?.count;
      const run = { ...step, socket, endpoint: await step.endpoint(), excusedMs: () => rollout.excusedMs };
      const ended = await runAgent(agent, run);
      const output = withoutHostValues(ended.output, hostEnv);
      state.agent_output.push(output);
      const how = `The agent "${agent.name}" ${describe(ended.end)}`;
      // The driver reports the call's own error. Going on would let a later step's reply hide it.
      if (rollout.agentCalls?.hasFailed) throw new RollpoolError("AGENT_FAILED", `${how}, after a failed model call.`);
      if (rollout.agentCalls?.count === callsBefore) {
        throw new RollpoolError("AGENT_FAILED", `${how} without calling the policy. ${quote(output)}`);
      }
      if (ended.end !== 0)
        rollout.warn({ code: "AGENT_STOPPED", name: agent.name, message: `${how}. ${quote(output)}` });
      return ended.end === "time" ? "timed_out" : "ended";
    },
    close: () => socket.close(),
  };
}

function describe(end: AgentEnd["end"]): string {
  if (end === "time") return "ran out of time";
  return end === 137 ? "was killed, perhaps for using too much memory" : `exited with ${end}`;
}

function quote(output: string): string {
  const last = output.trim().slice(-QUOTED_OUTPUT_LENGTH);
  return last ? `Its output ends:\n${last}` : "It printed nothing.";
}
