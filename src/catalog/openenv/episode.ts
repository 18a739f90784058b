import { z } from "zod";
import { ToolError } from "../../index.js";
import { Connection, type Frame } from "./connection.js";
import type { Controls } from "./discover.js";
import type { Server } from "./server.js";
import { asText, hasWords, type Observation, showNew, textOfMessages } from "./view.js";

const object = z.record(z.string(), z.unknown());
const resultSchema = z.object({
  observation: object.default({}),
  reward: z.union([z.number(), z.boolean().transform(Number)]).nullish(),
  done: z.boolean().default(false),
  metadata: object.nullish(),
});
type Result = z.infer<typeof resultSchema>;
const issuesSchema = z.array(z.object({ loc: z.array(z.unknown()), msg: z.string() })).min(1);
const toolErrorSchema = z.object({ message: z.string(), error_type: z.string().optional() });
const contentSchema = z.object({ content: z.array(z.object({ text: z.string() })).min(1) });

/** One episode on the server, from its reset to the close of its connection. */
export class RemoteEpisode {
  /** Of the steps that gave one. */
  readonly rewards: number[] = [];
  /** What the server said about each step. The model never sees it. */
  readonly stepMetadata: Observation[] = [];
  readonly opening: string;
  /** Whether the opening is a prompt that the server wrote, and not bare data. */
  readonly hasPrompt: boolean;
  #life: "playing" | "done" | "left" = "playing";
  readonly #server: Server;
  readonly #controls: Controls;
  readonly #connection: Connection;
  #seen: Observation;

  static async start(server: Server, controls: Controls, data: Observation, signal: AbortSignal) {
    const [connection, answer] = await Connection.open(server, { type: "reset", data }, signal);
    return new RemoteEpisode(server, controls, connection, answer);
  }

  private constructor(server: Server, controls: Controls, connection: Connection, reset: Frame) {
    this.#server = server;
    this.#controls = controls;
    this.#connection = connection;
    const { observation, metadata } = this.#read(reset);
    this.#seen = observation;
    // A rollpool host's prompt has the rules, and is written for its tools or its replies.
    const prompt = controls.ours ? textOfMessages(metadata?.prompt) : undefined;
    // MCP environments have no fields to reset, and put their task in `metadata`.
    const first = showNew(observation) ? observation : (metadata ?? {});
    this.opening = prompt ?? showNew(first);
    this.hasPrompt = prompt === undefined ? hasWords(first) : prompt !== "";
  }

  /** Whether the server ended it. */
  get done(): boolean {
    return this.#life === "done";
  }

  /** A `ToolError` is the model's mistake. */
  async step(action: Observation): Promise<{ observation: string; reward: number | null; done: boolean }> {
    const answer = await this.#connection.ask({ type: "step", data: action });
    if (answer.data.code === "VALIDATION_ERROR" || answer.data.cause === "ACTION_REFUSED")
      throw new ToolError(this.#server.redact(explain(answer)));
    const { observation, reward = null, done } = this.#record(answer);
    // A rollpool host's text is only what is new already, also where it repeats itself.
    const text = this.#controls.ours && "messages" in observation ? observation.text : undefined;
    const shown = typeof text === "string" ? text : showNew(observation, this.#seen);
    this.#seen = observation;
    return { observation: shown || "(Nothing new.)", reward, done };
  }

  /** As a step, which has a reward and `done`; or as JSON-RPC, where the server's actions are of another kind. */
  async callTool(name: string, args: unknown): Promise<string> {
    const call = { type: "call_tool", tool_name: name, arguments: args };
    const answer = await this.#connection.ask({ type: "step", data: call });
    const outcome =
      answer.data.code === "VALIDATION_ERROR" ? await this.#callOverRpc(name, args) : this.#record(answer).observation;
    if (!("result" in outcome || "error" in outcome)) return showNew(outcome);
    const error = toolErrorSchema.safeParse(outcome.error).data;
    if (error?.error_type === "transport_error") {
      this.close();
      throw this.#server.error("ENV_ERROR", `could not reach its tool: ${error.message}`);
    }
    const problem = error?.message ?? (outcome.error ? asText(outcome.error) : undefined);
    if (problem === undefined) return textOfResult(outcome.result);
    if (this.done) return this.#server.redact(`Error: ${problem}`);
    throw new ToolError(this.#server.redact(problem));
  }

  /** Frees the server's slot. A rollpool host with no step rewards scores an unfinished episode only if asked to. */
  async finish(lastMessage?: string): Promise<void> {
    const unscored = this.#controls.ours && this.#life === "playing" && this.rewards.length === 0;
    if (!this.done) this.#life = "left";
    if (unscored) this.#record(await this.#connection.ask({ type: "score", data: { message: lastMessage } }));
    this.close();
  }

  close(): void {
    this.#connection.close();
  }

  async #callOverRpc(name: string, args: unknown): Promise<Observation> {
    const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } };
    const answer = await this.#connection.ask({ type: "mcp", data: request });
    return answer.type === "mcp" ? answer.data : this.#fail(answer);
  }

  #record(frame: Frame): Result {
    const result = this.#read(frame);
    if (typeof result.reward === "number") this.rewards.push(result.reward);
    // Servers put it beside the observation or inside it. In a rollpool host's observation, it is the environment's own field.
    const inner = this.#controls.ours ? undefined : object.safeParse(result.observation.metadata).data;
    this.stepMetadata.push(JSON.parse(this.#server.redact(JSON.stringify({ ...inner, ...result.metadata }))));
    if (result.done && this.#life === "playing") this.#life = "done";
    return result;
  }

  #read(frame: Frame): Result {
    return (frame.type === "observation" && resultSchema.safeParse(frame.data).data) || this.#fail(frame);
  }

  #fail(frame: Frame): never {
    this.close();
    throw this.#connection.failure(frame);
  }
}

function explain({ data }: Frame): string {
  const issues = issuesSchema.safeParse(data.errors).data;
  if (!issues) return asText(data.message);
  return issues.map(({ loc, msg }) => (loc.length > 0 ? `${loc.join(".")}: ${msg}` : msg)).join("; ");
}

function textOfResult(result: unknown): string {
  const texts = contentSchema.safeParse(result).data?.content.map(({ text }) => text);
  return texts?.join("\n") ?? asText(object.safeParse(result).data?.data ?? result);
}
