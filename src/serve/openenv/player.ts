import { randomUUID } from "node:crypto";
import { z } from "zod";
import { closed, RollpoolError } from "../../core/errors.js";
import { isObject, type Json, type JsonObject, jsonObjectSchema } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import type { Controls, Session, SessionCommand, SessionReply } from "../../records/session.js";
import type { Host } from "../core/host.js";
import {
  asObject,
  listTools,
  observationOf,
  type StepResult,
  takesObjects,
  toolResult,
  toStepResult,
} from "./shapes.js";

const resetSchema = z.looseObject({
  seed: z.int().nullish(),
  episode_id: z.string().max(255).nullish(),
  row: jsonObjectSchema.nullish(),
  index: z.int().nullish(),
  split: z.enum(["train", "eval"]).nullish(),
  source: z.string().nullish(),
});
const callSchema = z.strictObject({ type: z.string(), tool_name: z.string(), arguments: jsonObjectSchema.default({}) });
const said = z.union([z.string(), jsonObjectSchema]).optional();
const saySchema = z
  .strictObject({ message: said, text: said })
  .refine(({ message, text }) => (message === undefined) !== (text === undefined), 'it needs "message"');

const SEEDS = 2 ** 31;
const NOT_BEGUN = "This session has no episode: it was never reset, or its connection was lost. Reset to start one.";

/** Plays episodes on a pool's session, in OpenEnv's terms. */
export class Player {
  readonly #host: Host;
  #session: Session | undefined;
  #episode: { id: string; controls: Controls; steps: number; done: boolean; lastResult?: Json } | undefined;
  /** MCP calls tools without a reset, so its first call starts an episode. No later one does. */
  #begun: Promise<unknown> | undefined;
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

  /** Keys that are not ours go into the row's `info`. */
  async reset(given: unknown): Promise<StepResult> {
    const { seed, episode_id, row, index, split, source, ...info } = validate(
      resetSchema,
      given ?? {},
      "INVALID_INPUT",
      "reset",
    );
    if (this.#closed) throw closed();
    if (!this.#session || this.#session.ended) this.#session = this.#host.openSession();
    this.#episode = undefined;
    const sending = this.#send({
      op: "reset",
      row: row ? { ...row, ...(source && { source }) } : undefined,
      index: index ?? seed ?? this.#host.nextRow++,
      split: split ?? undefined,
      source: source ?? undefined,
      seed: typeof seed === "number" ? ((seed % SEEDS) + SEEDS) % SEEDS : undefined,
      info,
    });
    this.#begun = sending.catch(() => {});
    const reply = await sending;
    const controls = this.controls(reply.task?.source);
    this.#episode = { id: episode_id ?? randomUUID(), controls, steps: 0, done: false };
    return this.#result(reply, observationOf(reply, controls));
  }

  async step(given: unknown): Promise<StepResult> {
    if (!isObject(given)) throw new RollpoolError("INVALID_INPUT", "An action must be an object.");
    const whole = jsonObjectSchema.parse(given);
    // Every OpenEnv action may carry this.
    const { metadata: _, ...action } = whole;
    if (action.type === "list_tools" && this.controls().tools)
      return { observation: { tools: listTools(this.controls(), "input_schema") }, reward: null, done: false };
    const { controls } = this.#current();
    if (action.type === "call_tool" && controls.tools) {
      const { tool_name, arguments: args } = validate(callSchema, action, "INVALID_INPUT", "The action");
      const reply = await this.#call(tool_name, args);
      const error = reply.refusal && { error_type: reply.refusal.kind, message: reply.refusal.message };
      return this.#result(reply, { tool_name, result: error ? null : toolResult(reply), error });
    }
    const { properties } = controls.action_schema ?? {};
    const ownsMetadata = isObject(properties) && "metadata" in properties;
    const reply = await this.#move(commandFor(ownsMetadata ? whole : action, controls));
    // An error frame has no `done`, so a refusal that used up the last turn is answered as the last step.
    if (reply.refusal && controls.action_schema && !reply.outcome)
      throw new RollpoolError(
        reply.refusal.kind === "invalid_args" ? "INVALID_INPUT" : "ACTION_REFUSED",
        reply.refusal.message,
      );
    return this.#result(reply, observationOf(reply, controls));
  }

  /** Ends the episode as it stands, and scores it. */
  async score(given: unknown): Promise<StepResult> {
    const { message } = validate(z.strictObject({ message: said }), given ?? {}, "INVALID_INPUT", "score");
    const episode = this.#current();
    const reply = await this.#send({ op: "score", message });
    episode.done = true;
    return this.#result(reply, {});
  }

  async callTool(name: string, args: Json): Promise<SessionReply> {
    if (!this.#begun) await this.reset({});
    else if (!this.#episode) await this.#begun.then(() => {});
    return this.#call(name, args);
  }

  /** Only what a player may see: the latest observation, or the last tool's result. */
  async state(): Promise<JsonObject> {
    const episode = this.#episode;
    if (!episode) return { episode_id: null, step_count: 0 };
    const { observation } = await this.#send({ op: "observe" });
    const shown = episode.controls.action_schema ? asObject(observation) : { last_result: episode.lastResult ?? null };
    return { ...shown, episode_id: episode.id, step_count: episode.steps };
  }

  /** Of this source, or else of the episode's. A group that has not been reset shows its first source's. */
  controls(source?: string | null): Controls {
    const all = this.#host.pool.info.controls;
    const found =
      (source && Object.hasOwn(all, source) ? all[source] : this.#episode?.controls) ?? Object.values(all)[0];
    if (!found) throw new RollpoolError("INVALID_INPUT", "An AgentEnv runs its own loop, and cannot be stepped.");
    return found;
  }

  close(): void {
    this.#closed = true;
    this.#episode = undefined;
    void this.#session?.close();
  }

  #current(): { controls: Controls; steps: number; done: boolean; lastResult?: Json } {
    if (!this.#episode) throw new RollpoolError("SESSION_LOST", NOT_BEGUN);
    return this.#episode;
  }

  async #call(name: string, args: Json): Promise<SessionReply> {
    const episode = this.#current();
    const reply = await this.#move({ op: "call", name, arguments: args });
    if (!reply.refusal) episode.lastResult = reply.observation;
    return reply;
  }

  async #move(command: SessionCommand): Promise<SessionReply> {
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

/** An action that is not an object travels as `action`. Where an environment reads text, `message` is a model's reply. */
function commandFor(action: JsonObject, { action_schema }: Controls): SessionCommand {
  if (action_schema && takesObjects(action_schema)) return { op: "act", action };
  if (action_schema && action.action !== undefined) return { op: "act", action: action.action };
  const { message, text } = validate(saySchema, action, "INVALID_INPUT", "The action");
  return { op: "say", message: message ?? text ?? "" };
}
