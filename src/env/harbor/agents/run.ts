// Runs an installed agent once, in a sandbox that has its mounts.
import { stripVTControlCharacters } from "node:util";
import { failedBecause, RollpoolError } from "../../../core/errors.js";
import { redactText } from "../../../core/redact.js";
import type { CommandResult } from "../../../sandbox/contract.js";
import type { AgentEndpoint } from "../../definition.js";
import type { AgentStep } from "../step-agent.js";
import { LONGEST_MS } from "../trial/commands.js";
import { INSIDE, type InstalledAgent } from "./agent.js";
import type { PolicySocket } from "./policy-socket.js";
import { startRelay } from "./relay.js";

const MAX_OUTPUT_BYTES = 2 ** 16;
/** The output goes to a file, so that it can still be read once the agent has been killed. */
const OUTPUT = `${INSIDE.home}/output.txt`;
/** An image may name a proxy, and Python's clients would send even a loopback request there. */
const PRELUDE = `exec >>${OUTPUT} 2>&1
[[ $http_proxy$HTTP_PROXY$all_proxy$ALL_PROXY ]] && export {NO_PROXY,no_proxy}="127.0.0.1,\${no_proxy:-$NO_PROXY}"`;
const READ_OUTPUT = `size=$(wc -c <${OUTPUT}) || exit
((size <= ${MAX_OUTPUT_BYTES})) && exec head -c ${MAX_OUTPUT_BYTES} ${OUTPUT}
head -c ${MAX_OUTPUT_BYTES / 2} ${OUTPUT}
printf '\\n[%s bytes left out]\\n' $((size - ${MAX_OUTPUT_BYTES}))
tail -c ${MAX_OUTPUT_BYTES / 2} ${OUTPUT}`;

export interface AgentRun extends Omit<AgentStep, "endpoint"> {
  socket: PolicySocket;
  endpoint: AgentEndpoint;
  /** How long the rollout has so far waited for a model server that was limiting calls or was down. */
  excusedMs(): number;
}

export interface AgentEnd {
  end: CommandResult["end"];
  /** Both streams, in the order written. */
  output: string;
}

export async function runAgent(agent: InstalledAgent, run: AgentRun): Promise<AgentEnd> {
  const { sandbox, socket, endpoint, user, signal } = run;
  const end = await socket.leadTo(new URL(endpoint.baseUrl), async () => {
    const env = await prepare(agent, run).catch((thrown: unknown) => {
      signal.throwIfAborted();
      // Only the agent of an earlier step can be to blame for a sandbox that is broken now.
      if (run.index > 0 && RollpoolError.is(thrown) && thrown.code === "SANDBOX_DESTROYED") throw thrown;
      throw failedBecause("AGENT_FAILED", `The agent "${agent.name}" could not start`, thrown);
    });
    return runInTime(agent.command, env, run);
  });
  const { stdout } = await sandbox.run(READ_OUTPUT, { user, cwd: "/", signal });
  return { end, output: redactText(stripVTControlCharacters(stdout), [endpoint.apiKey]) };
}

/** A wait for the model's server does not use up the agent's time, or the server's fault would become a score. */
async function runInTime(command: string, env: Record<string, string>, run: AgentRun): Promise<AgentEnd["end"]> {
  const { sandbox, instruction, user, cwd, timeoutMs, excusedMs } = run;
  run.signal.throwIfAborted();
  const stop = new AbortController();
  const cancel = (): void => stop.abort(run.signal.reason);
  const clockMs = (): number => performance.now() - excusedMs();
  const deadlineMs = clockMs() + timeoutMs;
  let timer = setTimeout(function check() {
    const leftMs = deadlineMs - clockMs();
    if (leftMs > 0) timer = setTimeout(check, leftMs);
    else stop.abort();
  }, timeoutMs);
  run.signal.addEventListener("abort", cancel);
  try {
    const options = { user, cwd, env, input: instruction, timeoutMs: LONGEST_MS, signal: stop.signal };
    return (await sandbox.run(`${PRELUDE}\n${command}`, options)).end;
  } catch (thrown) {
    if (thrown === stop.signal.reason && !run.signal.aborted) return "time";
    throw thrown;
  } finally {
    clearTimeout(timer);
    run.signal.removeEventListener("abort", cancel);
  }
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
  return { ...given, ...mapValues(agent.env, fill) };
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
