import { z } from "zod";
import type { Abort } from "../core/abort.js";
import { RollpoolError } from "../core/errors.js";
import { cloneJson, isObject, toJson } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { validate } from "../core/validation.js";
import { type Endpoint, type RequestBody, stopsTheRun } from "../model/endpoint.js";
import type { ModelReply } from "../model/reply.js";
import { ReplyCache } from "../model/reply-cache.js";
import type { ChatCompletion, ModelHandle } from "../records/context.js";
import type { Member } from "../records/group-request.js";
import { type Message, type ToolDefinition, toMessages, toolDefinitionSchema } from "../records/messages.js";
import { addUsage, type Span, type TokenUsage, type Warning } from "../records/result.js";
import { readSamplingArgs } from "../records/sampling.js";
import { POLICY } from "../records/summary.js";
import type { Clock } from "./clock.js";
import type { Extras } from "./conversation.js";
import type { GroupScope } from "./group-scope.js";

type Complete = () => Promise<ModelReply>;

interface Identity {
  member: Member;
  index: number;
  seed: number;
}

/** One rollout's model calls: each is timed and counted, and ends with the rollout. */
export class RolloutModels {
  readonly usage: TokenUsage = { policy: null, models: {} };
  /** The environment's other models, as its hooks get them. */
  readonly handles: Record<string, ModelHandle> = {};
  /** The rubric entry that is running, or that ran last. */
  rubricEntry: string | undefined;
  readonly #group: GroupScope;
  readonly #index: number;
  readonly #abort: Abort;
  readonly #clock: Clock;
  readonly #cache: { replies: ReplyCache; used: { key: string; entry: string | undefined }[] } | undefined;

  constructor(group: GroupScope, { member: { row, hash, unique }, index, seed }: Identity, abort: Abort, clock: Clock) {
    const { cache, env_seed } = group.settings;
    this.#cache = cache && {
      replies: new ReplyCache(cache, {
        example: [row.source, row.task, row.example_id, seed],
        content: unique ? [hash, env_seed] : undefined,
        index,
      }),
      used: [],
    };
    this.#group = group;
    this.#index = index;
    this.#abort = abort;
    this.#clock = clock;
    for (const [name, endpoint] of group.models.others) this.handles[name] = this.#handle(name, endpoint);
  }

  async askPolicy(
    messages: readonly Message[],
    { tools, sampling }: Extras,
    tokensLeft: number,
    abort: Abort,
  ): Promise<ModelReply> {
    const { settings, models } = this.#group;
    const { policy } = models;
    if (!policy) throw new RollpoolError("PROTOCOL_ERROR", "A rollout was asked for without a model.");
    const request: RequestBody<Message> = { model: policy.model, messages, ...sampling };
    if (tools?.length) request.tools = tools;
    if (typeof request.seed === "number") request.seed += this.#index;
    if (settings.return_tokens) Object.assign(request, { logprobs: true, return_token_ids: true });
    if (request.stream === true) request.stream_options ??= { include_usage: true };
    if (Number.isFinite(tokensLeft)) {
      for (const key of ["max_tokens", "max_completion_tokens"]) {
        if (typeof request[key] === "number") request[key] = Math.min(request[key], tokensLeft);
      }
    }
    const reply = await this.#call(POLICY, request, () => policy.complete(request, abort));
    if (reply.usage) this.usage.policy = addUsage(this.usage.policy, reply.usage);
    return reply;
  }

  /** Drops the replies of rubric entries that failed, which would only fail them again. Returns what is to be reported. */
  closeCache(failedEntries: readonly string[]): Warning[] {
    if (!this.#cache) return [];
    const { replies, used } = this.#cache;
    for (const { key, entry } of used) if (entry !== undefined && failedEntries.includes(entry)) replies.remove(key);
    return replies.warning ? [replies.warning] : [];
  }

  /** A hit never reaches the endpoint, and so takes no permit. */
  async #reuse(name: string, request: RequestBody, span: Span, complete: Complete): Promise<ModelReply> {
    if (!this.#cache?.replies.covers(name)) return complete();
    const { replies, used } = this.#cache;
    const key = replies.nextKey(name, request);
    used.push({ key, entry: this.rubricEntry });
    const kept = replies.read(key, request);
    if (kept) span.cached = true;
    const reply = kept ?? (await complete());
    if (!kept) replies.write(key, request, reply);
    return reply;
  }

  async #call(name: string, request: RequestBody, complete: Complete): Promise<ModelReply> {
    this.#abort.throwIfAborted();
    const span = this.#clock.openSpan("model", name);
    try {
      const reply = await (this.#cache ? this.#reuse(name, request, span, complete) : complete());
      this.#abort.throwIfAborted();
      return reply;
    } catch (error) {
      // Raised here, so that a hook which catches it cannot turn an outage into a score.
      if (stopsTheRun(error)) this.#group.abort.abort(error);
      throw error;
    } finally {
      this.#clock.closeSpan(span);
    }
  }

  #handle(name: string, endpoint: Endpoint): ModelHandle {
    const create: ModelHandle["client"]["chat"]["completions"]["create"] = async (given) => {
      const { model, messages, tools, sampling } = readRequest(given, `the model "${name}"`, this.#group.limits);
      const request = { model: model ?? endpoint.model, messages, ...(tools && { tools }), ...sampling };
      const reply = await this.#call(name, request, () => endpoint.complete(request, this.#abort));
      if (reply.usage) this.usage.models[name] = addUsage(this.usage.models[name], reply.usage);
      return toCompletion(reply);
    };
    return { model: endpoint.model, client: { chat: { completions: { create } } } };
  }
}

const toolsSchema = z
  .array(z.custom<ToolDefinition>((tool) => toolDefinitionSchema.safeParse(tool).success, "must be a function tool"))
  .nullish();

/** A checked copy of a chat request that an environment's own code made. */
export function readRequest(
  given: unknown,
  to: string,
  { maxDepth }: Limits,
): Extras & { model: unknown; messages: Message[] } {
  const subject = `A request to ${to}`;
  const { model, messages, tools, ...sampling } = isObject(given) ? given : {};
  if (!Array.isArray(messages)) throw new RollpoolError("ENV_ERROR", `${subject} needs a list of messages.`);
  return {
    model,
    messages: toMessages(messages, "user", `${subject}: messages`, maxDepth),
    tools: validate(toolsSchema, toJson(tools, subject, maxDepth), "ENV_ERROR", `${subject}: tools`) ?? null,
    sampling: readSamplingArgs(sampling),
  };
}

/** The caller's copy of a reply, which it may change without changing the record. */
export function toCompletion({ body, choice, message, finishReason, usage }: ModelReply): ChatCompletion {
  return {
    ...body,
    choices: [{ ...choice, message: cloneJson(message), finish_reason: finishReason }],
    usage: usage && { ...usage },
  };
}
