// This file loads the SDK, so it is imported only with `import()`.
import {
  type CallToolResult,
  Client,
  type Tool as ListedTool,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
} from "@modelcontextprotocol/client";
import { messageOf, RollpoolError } from "../../core/errors.js";
import { toJson } from "../../core/json.js";
import { redactText, secretsIn } from "../../core/redact.js";
import { VERSION } from "../../core/version.js";
import { HttpTransport, REPLY_LOST } from "./http-transport.js";
import type { ServerSettings } from "./options.js";
import { ProgramTransport } from "./program-transport.js";

/** A shared server belongs to no rollout, so its start needs a limit of its own. A first `npx` or `uvx` can be slow. */
const START_TIMEOUT_MS = 300_000;
/** A call ends with its rollout. Without this, the SDK would give up after a minute. */
const CALL_TIMEOUT_MS = 2 ** 31 - 1;
const END_SESSION_TIMEOUT_MS = 2000;

/** One process of an MCP server, or one session with it. */
export class McpConnection {
  /** Resolves once the server has started. */
  readonly tools: Promise<ListedTool[]>;
  readonly #name: string;
  readonly #client = new Client({ name: "rollpool", version: VERSION });
  readonly #transport: ProgramTransport | HttpTransport;
  readonly #secrets: string[];
  #isBroken = false;
  #closing: Promise<void> | undefined;

  constructor(name: string, settings: ServerSettings) {
    this.#name = name;
    // A server may echo a credential without its scheme, such as "Bearer".
    this.#secrets = secretsIn(toJson(settings, "The server")).flatMap((secret) => [
      secret,
      secret.replace(/^\S+ /, ""),
    ]);
    this.#transport =
      "url" in settings
        ? new HttpTransport(new URL(settings.url), { requestInit: { headers: settings.headers } })
        : new ProgramTransport(settings);
    this.#client.onclose = () => {
      this.#isBroken = true;
    };
    this.tools = this.#start();
    // Its rollout may have ended, and then nobody waits for it.
    this.tools.catch(() => {});
  }

  /** Whether the server has died or could not be reached, so that no further rollout should be given this. */
  get isBroken(): boolean {
    return this.#isBroken;
  }

  async #start(): Promise<ListedTool[]> {
    const options = { timeout: START_TIMEOUT_MS };
    try {
      await this.#client.connect(this.#transport, options);
      return (await this.#client.listTools(undefined, options)).tools;
    } catch (thrown) {
      this.#isBroken = true;
      throw this.#failure("could not be started", thrown);
    }
  }

  /** A tool's own error, and arguments that the server refuses, give a result with `isError`. Anything else rejects. */
  async call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    try {
      // The SDK's `callTool` also checks the output, and reports a fault there as one of the arguments.
      const request = { method: "tools/call", params: { name, arguments: args } } as const;
      return await this.#client.request(request, { signal, timeout: CALL_TIMEOUT_MS });
    } catch (thrown) {
      signal.throwIfAborted();
      const hasAnswered = thrown instanceof ProtocolError && thrown.code !== REPLY_LOST;
      if (hasAnswered && thrown.code === ProtocolErrorCode.InvalidParams) {
        return { isError: true, content: [{ type: "text", text: thrown.message }] };
      }
      if (!hasAnswered) this.#isBroken = true;
      throw this.#failure(hasAnswered ? "failed" : "did not answer", thrown);
    }
  }

  #failure(what: string, thrown: unknown): RollpoolError {
    const program = this.#transport instanceof ProgramTransport ? this.#transport : undefined;
    const hasExited = program && thrown instanceof SdkError && thrown.code === SdkErrorCode.ConnectionClosed;
    // A failed `fetch` keeps its reason in its cause.
    const reason = messageOf(thrown instanceof TypeError && thrown.cause ? thrown.cause : thrown);
    const output = program?.errorOutput.trim();
    const message = `The MCP server "${this.#name}" ${what}: ${hasExited ? "its process ended" : reason}`;
    const lastWords = output ? ` It last wrote: ${output}` : "";
    return new RollpoolError("TOOL_FAILED", redactText(message.replace(/\.?$/, ".") + lastWords, this.#secrets));
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const transport = this.#transport;
    if (transport instanceof ProgramTransport) return transport.close().finally(() => transport.reap());
    const giveUp = setTimeout(() => void transport.close(), END_SESSION_TIMEOUT_MS);
    // A server that is gone has no session left to end.
    await transport.terminateSession().catch(() => {});
    clearTimeout(giveUp);
    await transport.close();
  }
}
