// Runs an installed agent once, in a sandbox that has its mounts.
import { messageOf, RollpoolError } from "../../../core/errors.js";
import { redactText } from "../../../core/redact.js";
import type { CommandDefaults, CommandResult, Sandbox } from "../../../sandbox/contract.js";
import type { AgentEndpoint } from "../../definition.js";
import { INSIDE, type InstalledAgent } from "./agent.js";
import type { PolicySocket } from "./policy-socket.js";
import { startRelay } from "./relay.js";

const MAX_OUTPUT_BYTES = 2 ** 16;

export interface AgentRun extends CommandDefaults {
  sandbox: Sandbox;
  socket: PolicySocket;
  endpoint: AgentEndpoint;
  model: string;
  instruction: string;
  timeoutMs: number;
  signal: AbortSignal;
}

export interface AgentEnd {
  end: CommandResult["end"];
  /** Both streams, in the order written. */
  output: string;
}

export function runAgent(agent: InstalledAgent, run: AgentRun): Promise<AgentEnd> {
  const { sandbox, socket, endpoint, instruction, user, cwd, timeoutMs, signal } = run;
  return socket.leadTo(new URL(endpoint.baseUrl), async () => {
    const env = await prepare(agent, run).catch((thrown: unknown) => {
      signal.throwIfAborted();
      if (RollpoolError.is(thrown) && thrown.code === "SANDBOX_DESTROYED") throw thrown;
      const message = `The agent "${agent.name}" could not start: ${messageOf(thrown)}`;
      throw new RollpoolError("AGENT_FAILED", message, { cause: thrown });
    });
    const options = { user, cwd, env, input: instruction, timeoutMs, signal, maxOutputBytes: MAX_OUTPUT_BYTES };
    const { end, stdout, stderr } = await sandbox.run(`exec 2>&1\n${agent.command}`, options);
    return { end, output: redactText(stdout + stderr, [endpoint.apiKey]) };
  });
}

/** Starts the relay and writes the agent's files. Resolves to the variables of its command. */
async function prepare(agent: InstalledAgent, run: AgentRun): Promise<Record<string, string>> {
  const { sandbox, user, signal } = run;
  const { home } = INSIDE;
  // Each step starts afresh, and may have another user.
  await sandbox.run(`rm -rf ${home}; mkdir -m 777 ${home}`, { user: "0", cwd: "/", signal });
  const given = variablesFor(run, await startRelay(sandbox, { user, cwd: "/", signal }));
  const fill = (text: string): string => text.replace(/\$([A-Z_]+)\b/g, (found, name: string) => given[name] ?? found);
  const files = { "instruction.md": run.instruction, ...mapValues(agent.files, fill) };
  for (const [path, text] of Object.entries(files)) await sandbox.writeFile(`${home}/${path}`, text, { user, signal });
  return { ...run.env, ...given, ...mapValues(agent.env, fill) };
}

function variablesFor({ endpoint, model }: AgentRun, origin: string): Record<string, string> {
  const outerOrigin = new URL(endpoint.baseUrl).origin;
  // The endpoint's proxy exemptions are the caller's own variables, which a sandbox must not get.
  const ofPolicy = Object.entries(endpoint.env).filter(([name]) => !/^no_proxy$/i.test(name));
  return {
    ...mapValues(Object.fromEntries(ofPolicy), (value) => value.replace(outerOrigin, origin)),
    AGENT_MODEL: model,
    AGENT_HOME: INSIDE.home,
    AGENT_BIN: `${INSIDE.install}/bin`,
    AGENT_FOLDER: INSIDE.folder,
  };
}

function mapValues(values: Record<string, string> = {}, change: (value: string) => string): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, change(value)]));
}
