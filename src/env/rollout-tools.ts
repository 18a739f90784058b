// The tools of a `ToolEnv` that are known only once a rollout is set up: those that depend on its row, and those of
// MCP servers.
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { type Json, toJson } from "../core/json.js";
import { suggest, validate } from "../core/validation.js";
import type { RunContext, SetupContext } from "../records/context.js";
import { type Lease, McpConnections } from "./mcp/connections.js";
import { readServers, type ServerSettings } from "./mcp/options.js";
import { requireSdk } from "./mcp/sdk.js";
import { textOfResult, toolsOfServer } from "./mcp/server-tools.js";
import { accessOf } from "./rollout-access.js";
import { Toolbox } from "./tools.js";

type FromContext = (context: RunContext) => unknown;
/** Named things, or a function that gives them for a rollout. */
export type PerRollout = Record<string, unknown> | FromContext;

interface InUse {
  toolbox: Toolbox;
  leases: Map<string, Lease>;
}

/** This is a key of the context itself, so it survives `{ ...context }`, and any installed copy can read it. */
const IN_USE = Symbol.for("rollpool.tools.1");

function inUseOf(context: object): InUse | undefined {
  return Reflect.get(context, IN_USE);
}

const namedToolsSchema = z.record(z.string(), z.unknown(), "must be an object of named tools");

export class RolloutTools {
  /** The tools that every rollout has. */
  readonly common: Toolbox;
  readonly hasServers: boolean;
  readonly #toolsOf: FromContext | undefined;
  readonly #servers: Map<string, ServerSettings> | FromContext;
  readonly #connections = new McpConnections();

  constructor(tools: PerRollout, servers: PerRollout | undefined) {
    this.common = new Toolbox(typeof tools === "function" ? {} : tools);
    this.#toolsOf = typeof tools === "function" ? tools : undefined;
    this.#servers = typeof servers === "function" ? servers : readServers(servers ?? {});
    this.hasServers = servers !== undefined;
    if (this.hasServers) requireSdk();
  }

  /** Starts the rollout's servers, and offers the policy its tools. `end` must follow, even if this rejects. */
  async begin(context: RunContext): Promise<void> {
    const access = accessOf(context);
    const toolbox = this.common.copy();
    const leases = new Map<string, Lease>();
    Reflect.set(context, IN_USE, { toolbox, leases } satisfies InUse);
    if (this.#toolsOf) {
      const tools = validate(namedToolsSchema, await this.#toolsOf(context), "INVALID_ENV", "What tools returns");
      for (const [name, tool] of Object.entries(tools)) if (tool !== undefined) toolbox.add(name, tool);
    }

    const servers = this.#servers instanceof Map ? this.#servers : readServers(await this.#servers(context));
    // All the servers start before any is waited for.
    const starting = [];
    for (const [server, settings] of servers) {
      const lease = await this.#connections.lease(server, settings);
      leases.set(server, lease);
      starting.push({ server, settings, connection: lease.connection });
    }
    for (const { server, settings, connection } of starting) {
      const tools = await unlessAborted(toolsOfServer(server, settings, connection), context.signal);
      for (const [name, tool] of tools) {
        if (toolbox.has(name)) throw clash(server, name);
        toolbox.add(name, tool);
      }
    }
    access.offerTools(toolbox.definitions);
  }

  toolboxOf(context: RunContext): Toolbox {
    return inUseOf(context)?.toolbox ?? this.common;
  }

  async end(context: RunContext): Promise<void> {
    await Promise.all(Array.from(inUseOf(context)?.leases.values() ?? [], (lease) => lease.release()));
  }

  close(): Promise<void> {
    return this.#connections.closeAll();
  }
}

function clash(server: string, name: string): RollpoolError {
  const wayOut = "Give the server a prefix, or choose its tools.";
  return new RollpoolError("INVALID_ENV", `The MCP server "${server}" has a second tool named "${name}". ${wayOut}`);
}

/** Clean-up waits for `setup` to end, so `setup` must not go on waiting for a server that never starts. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject);
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener("abort", () => reject(signal.reason), { once: true });
  });
}

/**
 * Calls a tool of one of the rollout's MCP servers from a hook or a reward, whether or not the model is offered it.
 * Resolves to its text. The call is not part of the transcript, and the tool's own error rejects.
 */
export async function callMcpTool(
  context: Pick<SetupContext, "signal">,
  server: string,
  tool: string,
  args: object = {},
): Promise<string> {
  const leases = inUseOf(context)?.leases;
  if (!leases) accessOf(context).requireLiveEpisode(`the MCP server "${server}", whose state a run does not save`);
  const lease = leases?.get(server);
  if (!lease) {
    const hint = leases?.size ? suggest(server, [...leases.keys()]) : " A ToolEnv's mcpServers start after setup.";
    throw new RollpoolError("ENV_ERROR", `This rollout has no MCP server "${server}".${hint}`);
  }
  const data: Json = toJson(args, `The arguments for "${tool}"`);
  const result = await lease.connection.call(tool, Object(data), context.signal);
  if (!result.isError) return textOfResult(result);
  throw new RollpoolError("TOOL_FAILED", `The tool "${tool}" failed: ${textOfResult(result)}`);
}
