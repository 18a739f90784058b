import { randomUUID } from "node:crypto";
import { closed, RollpoolError } from "../../core/errors.js";
import { isObject, type Json, type JsonObject, jsonObjectSchema } from "../../core/json.js";
import type { Controls, Session, SessionCommand, SessionReply } from "../../records/session.js";
import type { Host } from "../core/host.js";
import { actionCommand, readReset, readToolCall, resetCommand, scoreCommand, withoutMetadata } from "./requests.js";
import { asObject, listTools, observationOf, type StepResult, toolResult, toStepResult } from "./shapes.js";

interface Episode {
  id: string;
  controls: Controls;
  steps: number;
  done: boolean;
  lastToolResult?: Json;
}

const NOT_BEGUN = "This session has no episode: it was never reset, or its connection was lost. Reset to start one.";

/** Plays episodes on a pool's session, in OpenEnv's terms. */
export class EpisodePlayer {
  readonly #host: Host;
  #session: Session | undefined;
  #episode: Episode | undefined;
  /** Settles when the latest reset has been answered. It is undefined until the first reset. */
  #latestReset: Promise<unknown> | undefined;
  #inFlight = 0;
  #activeAt = performance.now();
  #closed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  get idleMs(): number {
    return this.#inFlight > 0 ? 0 : performance.now() - this.#activeAt;
  }

  get isPlaying(): boolean {
    return this.#inFlight > 0 || this.#episode?.done === false;
  }

  touch(): void {
    this.#activeAt = performance.now();
  }

  async reset(given: unknown): Promise<StepResult> {
    const reset = readReset(given);
    if (this.#closed) throw closed();
    if (!this.#session || this.#session.ended) this.#session = this.#host.openSession();
    this.#episode = undefined;
    const replying = this.#send(resetCommand(reset, () => this.#host.nextRow++));
    this.#latestReset = replying.catch(() => {});
    const reply = await replying;
    const controls = { ...this.controls(reply.task?.source), ...(reply.tools && { tools: reply.tools }) };
    this.#episode = { id: reset.episode_id ?? randomUUID(), controls, steps: 0, done: false };
    return this.#result(reply, observationOf(reply, controls));
  }

  async step(given: unknown): Promise<StepResult> {
    if (!isObject(given)) throw new RollpoolError("INVALID_INPUT", "An action must be an object.");
    const action = jsonObjectSchema.parse(given);
    if (action.type === "list_tools" && this.controls().tools) {
      return { observation: { tools: await this.listTools("input_schema") }, reward: null, done: false };
    }
    const { controls } = this.#current();
    if (action.type === "call_tool" && controls.tools) return this.#stepWithTool(action);

    const reply = await this.#takeTurn(actionCommand(action, controls));
    // An error frame has no `done`, so a refusal that used up the last turn is answered as the last step.
    if (reply.refusal && controls.action_schema && !reply.outcome) {
      const code = reply.refusal.kind === "invalid_args" ? "INVALID_INPUT" : "ACTION_REFUSED";
      throw new RollpoolError(code, reply.refusal.message);
    }
    return this.#result(reply, observationOf(reply, controls));
  }

  async #stepWithTool(action: JsonObject): Promise<StepResult> {
    const { tool_name, arguments: args } = readToolCall(withoutMetadata(action));
    const reply = await this.#runTool(tool_name, args);
    const error = reply.refusal && { error_type: reply.refusal.kind, message: reply.refusal.message };
    return this.#result(reply, { tool_name, result: error ? null : toolResult(reply), error });
  }

  /** Ends the episode as it stands, and scores it. */
  async score(given: unknown): Promise<StepResult> {
    const command = scoreCommand(given);
    const episode = this.#current();
    const reply = await this.#send(command);
    episode.done = true;
    return this.#result(reply, {});
  }

  /** Tools that vary are known only in an episode. */
  async listTools(schemaKey: "input_schema" | "inputSchema"): Promise<object[]> {
    if (this.controls().tools_vary) {
      await this.#beginFirstEpisode();
      this.#current();
    }
    return listTools(this.controls(), schemaKey);
  }

  async callTool(name: string, args: Json): Promise<SessionReply> {
    await this.#beginFirstEpisode();
    return this.#runTool(name, args);
  }

  /** MCP uses tools without a reset, so a session's first use of them starts an episode. No later one does. */
  async #beginFirstEpisode(): Promise<void> {
    if (!this.#latestReset) {
      await this.reset({});
    } else if (!this.#episode) {
      // A reset is under way. The extra step lets `reset` resume first, and record its episode.
      await this.#latestReset.then(() => {});
    }
  }

  /** Shows only what a policy may see: the latest observation, or the last tool's result. */
  async state(): Promise<JsonObject> {
    const episode = this.#episode;
    if (!episode) return { episode_id: null, step_count: 0 };
    const { observation } = await this.#send({ op: "observe" });
    const shown = episode.controls.action_schema
      ? asObject(observation)
      : { last_result: episode.lastToolResult ?? null };
    return { ...shown, episode_id: episode.id, step_count: episode.steps };
  }

  /** Gives the controls of `source`, or else those of the current episode, or else those of the first source. */
  controls(source?: string | null): Controls {
    const all = this.#host.pool.info.controls;
    const chosen = source && Object.hasOwn(all, source) ? all[source] : this.#episode?.controls;
    const found = chosen ?? Object.values(all)[0];
    if (!found) throw new RollpoolError("INVALID_INPUT", "An AgentEnv runs its own loop, and cannot be stepped.");
    return found;
  }

  close(): void {
    this.#closed = true;
    this.#episode = undefined;
    void this.#session?.close();
  }

  #current(): Episode {
    if (!this.#episode) throw new RollpoolError("SESSION_LOST", NOT_BEGUN);
    return this.#episode;
  }

  async #runTool(name: string, args: Json): Promise<SessionReply> {
    const episode = this.#current();
    const reply = await this.#takeTurn({ op: "call", name, arguments: args });
    if (!reply.refusal) episode.lastToolResult = reply.observation;
    return reply;
  }

  async #takeTurn(command: SessionCommand): Promise<SessionReply> {
    const episode = this.#current();
    const reply = await this.#send(command);
    this.#host.steps++;
    episode.steps++;
    episode.done = reply.outcome !== null;
    return reply;
  }

  async #send(command: SessionCommand): Promise<SessionReply> {
    if (!this.#session) throw new RollpoolError("SESSION_LOST", NOT_BEGUN);
    this.#inFlight++;
    try {
      return await this.#session.send(command);
    } finally {
      this.#inFlight--;
      this.touch();
    }
  }

  #result(reply: SessionReply, observation: object): StepResult {
    const { settings, pool } = this.#host;
    return toStepResult(reply, observation, settings.exposeHidden ? [] : pool.info.hidden_metrics);
  }
}
