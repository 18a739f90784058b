import { randomUUID } from "node:crypto";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { MAX_BYTES } from "../../core/limits.js";
import { startReaper } from "../../core/reaper.js";
import type { ProgramSettings } from "./options.js";

/** This variable marks a server's process, and every process that inherits its variables. */
const SERVER_TAG = "ROLLPOOL_MCP_SERVER";
const TAIL_LENGTH = 2000;

/** The SDK's stdio transport, made to leave no process behind even if this one is killed. */
export class ProgramTransport extends StdioClientTransport {
  /** The end of what the server wrote to its standard error. */
  errorOutput = "";
  readonly #tag: string;
  #reap: (() => Promise<void>) | undefined;

  constructor({ command, args, env, cwd }: ProgramSettings) {
    const tag = randomUUID();
    const variables = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]));
    // The size of a result is checked later, against `limits.maxToolOutputBytes`.
    const options = { command, args, cwd, stderr: "pipe", maxBufferSize: MAX_BYTES } as const;
    super({ ...options, env: { ...Object.fromEntries(variables), [SERVER_TAG]: tag } });
    this.#tag = tag;
    const decoder = new TextDecoder();
    this.stderr?.on("data", (chunk: Buffer) => {
      this.errorOutput = (this.errorOutput + decoder.decode(chunk, { stream: true })).slice(-TAIL_LENGTH);
    });
  }

  override start(): Promise<void> {
    const started = super.start();
    if (this.pid !== null && process.platform !== "win32") this.#reap = startReaper(this.pid, SERVER_TAG, this.#tag);
    return started;
  }

  /** Ends whatever is left of the server, such as the child of an `npx`. */
  async reap(): Promise<void> {
    await this.#reap?.();
  }
}
