import type { Abort } from "../core/abort.js";
import { RollpoolError } from "../core/errors.js";
import { billedTokens, toDiscardedCall } from "../cost/charge.js";
import type { Endpoint } from "../model/endpoint.js";
import type { CallContext, RequestBody } from "../model/model-call.js";
import { stopsTheRun } from "../model/model-error.js";
import { addDroppedSettings } from "../model/providers/setting-warnings.js";
import type { ModelReply } from "../model/reply.js";
import { ReplyCache } from "../model/reply-cache.js";
import type { RolloutReplies } from "../model/saved/rollout-replies.js";
import { readCacheWrites } from "../model/usage.js";
import type { ModelHandle } from "../records/context.js";
import { isFiltered } from "../records/finish-reason.js";
import type { Message } from "../records/messages.js";
import { episodeCalls, type OtherCall, RUBRIC_HOOK } from "../records/other-calls.js";
import type { PaidCall } from "../records/price.js";
import { addUsage, type Span, type TokenUsage, type Warning } from "../records/result.js";
import { POLICY } from "../records/summary.js";
import { readRequest, toCompletion } from "./chat-request.js";
import type { Clock } from "./clock.js";
import type { GroupScope, RolloutIdentity } from "./group-scope.js";
import { type CallOrigin, OtherCallLog } from "./other-call-log.js";
import type { RequestOptions } from "./policy-turn.js";
import type { ScoringSlots } from "./scoring-slots.js";

/** One rollout's model calls: each is timed and counted, and ends with the rollout. */
export class RolloutModels {
  readonly usage: TokenUsage = { policy: null, models: {} };
  /** The environment's other models, as its hooks get them. */
  readonly handles: Record<string, ModelHandle> = {};
  /** A warning for each setting that a provider did not send. */
  readonly warnings: Warning[] = [];
  /** Set once the rollout has given its slot back and a `scoreGroup` entry may call models in its name. */
  scoringSlots: ScoringSlots | undefined;
  #rubricEntry: string | undefined;
  /** The hook that is running, or that ran last. */
  #hook = "step";
  /** Made at the first call to another model. */
  #log: OtherCallLog | undefined;
  /** The calls with which a saved episode was played, while it is being replayed. */
  #replayed: readonly OtherCall[] | undefined;
  readonly #completionLength: () => number;
  readonly #paidCalls: PaidCall[] = [];
  readonly #saved: RolloutReplies | undefined;
  readonly #group: GroupScope;
  readonly #index: number;
  readonly #abort: Abort;
  readonly #clock: Clock;
  readonly #cache: { replies: ReplyCache; used: { key: string; entry: string | undefined }[] } | undefined;

  constructor(
    group: GroupScope,
    { member, index, seed }: RolloutIdentity,
    abort: Abort,
    clock: Clock,
    completionLength: () => number,
  ) {
    const { row, hash, unique } = member;
    const { cache, env_seed } = group.settings;
    this.#cache = cache && {
      replies: new ReplyCache(cache, {
        example: [row.source, row.task, row.example_id, seed],
        content: unique ? [hash, env_seed] : undefined,
        index,
      }),
      used: [],
    };
    this.#saved = group.replies?.forRollout(index, billedTokensOf);
    this.#group = group;
    this.#index = index;
    this.#abort = abort;
    this.#clock = clock;
    this.#completionLength = completionLength;
    for (const [name, endpoint] of group.models.others) this.handles[name] = this.#handleFor(name, endpoint);
  }

  /** The calls that this attempt used, after those that earlier attempts made in vain. */
  get paidCalls(): PaidCall[] {
    const unused = this.#saved?.unused;
    return unused?.length ? [...unused.map(toDiscardedCall), ...this.#paidCalls] : this.#paidCalls;
  }

  get otherCalls(): OtherCall[] {
    return this.#log?.calls ?? [];
  }

  /** Gives hooks the replies that they got in a saved episode, since a simulated user would not answer alike twice. */
  replayCalls(saved: readonly OtherCall[] | undefined): void {
    this.#replayed = episodeCalls(saved);
  }

  /** Attributes the model calls that follow to this hook. */
  beginHook(name: string): void {
    this.#hook = name;
  }

  /** The name of the rubric entry that is running, or that ran last. */
  get rubricEntry(): string | undefined {
    return this.#rubricEntry;
  }

  /** Attributes the model calls that follow to this rubric entry. */
  beginRubricEntry(name: string): void {
    this.#hook = RUBRIC_HOOK;
    this.#rubricEntry = name;
    this.#saved?.beginRubricEntry();
  }

  /** Keeps the reply that failed this rollout from failing its next attempt too. */
  withdrawSuspectReplies(): void {
    // A group that is stopped from outside has had no bad reply.
    if (!this.#group.abort.reason) this.#saved?.withdrawSuspects();
  }

  askPolicy(
    messages: readonly Message[],
    { tools, sampling }: RequestOptions,
    tokensLeft: number,
    abort: Abort,
  ): Promise<ModelReply> {
    const { settings, models } = this.#group;
    const { policy } = models;
    if (!policy) throw new RollpoolError("PROTOCOL_ERROR", "A rollout was asked for without a model.");
    const request: RequestBody<Message> = { model: policy.model, messages, ...sampling };
    if (tools?.length) request.tools = tools;
    // With one sampling seed, every rollout of a group would get the same reply.
    if (typeof request.seed === "number") request.seed += this.#index;
    if (settings.return_tokens) Object.assign(request, { logprobs: true, return_token_ids: true });
    if (request.stream === true) request.stream_options ??= { include_usage: true };
    if (Number.isFinite(tokensLeft)) {
      for (const key of ["max_tokens", "max_completion_tokens"]) {
        if (typeof request[key] === "number") request[key] = Math.min(request[key], tokensLeft);
      }
    }
    return this.#complete(POLICY, policy, request, abort);
  }

  /** Removes the cached replies of failed rubric entries, which would fail them again. Returns the cache's warnings. */
  closeCache(failedEntries: readonly string[]): Warning[] {
    if (!this.#cache) return [];
    const { replies, used } = this.#cache;
    for (const { key, entry } of used) {
      if (entry !== undefined && failedEntries.includes(entry)) replies.remove(key);
    }
    return replies.warning ? [replies.warning] : [];
  }

  #cacheFor(span: Span): CallContext["cache"] {
    if (!this.#cache) return undefined;
    const { replies, used } = this.#cache;
    const onKey = (key: string, isHit: boolean): void => {
      used.push({ key, entry: this.#rubricEntry });
      if (isHit) span.cached = true;
    };
    return { replies, onKey };
  }

  async #complete<M>(name: string, endpoint: Endpoint<M>, request: RequestBody<M>, abort: Abort): Promise<ModelReply> {
    this.#abort.throwIfAborted();
    const span = this.#clock.openSpan("model", name);
    try {
      const onProbeReply = (reply: ModelReply): void => this.#addProbe(name, reply);
      const saved = this.#saved && { replies: this.#saved, call: this.#saved.begin(name, request) };
      const { policyVersion } = this.#group;
      const context = { abort, owner: this.#clock, cache: this.#cacheFor(span), saved, onProbeReply, policyVersion };
      const send = (): Promise<ModelReply> => endpoint.complete(request, context);
      const { exitGate } = this.#group;
      const reply = await (exitGate ? exitGate.pass(send) : send());
      this.#addUsage(name, reply);
      if (!span.cached) this.#addPaidCall(name, reply, request.model === endpoint.model);
      this.#abort.throwIfAborted();
      if (reply.body.dropped_settings) addDroppedSettings(this.warnings, name, reply.body.dropped_settings);
      return reply;
    } catch (error) {
      // The group is aborted here, so that a hook which catches the error cannot turn an outage into a score.
      if (stopsTheRun(error)) this.#group.abort.abort(error);
      throw error;
    } finally {
      this.#clock.closeSpan(span);
    }
  }

  #addUsage(role: string, { usage }: ModelReply): void {
    if (!usage) return;
    if (role === POLICY) this.usage.policy = addUsage(this.usage.policy, usage);
    else this.usage.models[role] = addUsage(this.usage.models[role], usage);
  }

  #addPaidCall(role: string, reply: ModelReply, isRolesModel: boolean): void {
    if (role === POLICY && this.#group.settings.policy === "baseline") return;
    this.#paidCalls.push({ role, tokens: billedTokensOf(reply, isRolesModel) });
  }

  /** A server that reports no usage for so small a call must not make the whole run's cost unknown. */
  #addProbe(role: string, reply: ModelReply): void {
    const tokens = billedTokensOf(reply, true);
    if (tokens) this.#paidCalls.push(toDiscardedCall({ role, tokens, usage: reply.usage }));
  }

  #originOf(role: string, model: string): CallOrigin {
    const entry = this.#hook === RUBRIC_HOOK ? (this.#rubricEntry ?? null) : null;
    return { role, model, hook: this.#hook, entry, after_messages: this.#completionLength() };
  }

  #handleFor(name: string, endpoint: Endpoint): ModelHandle {
    const create: ModelHandle["client"]["chat"]["completions"]["create"] = async (given) => {
      const { model, messages, tools, sampling } = readRequest(given, `the model "${name}"`, this.#group.limits);
      const request = { model: model ?? endpoint.model, messages, ...(tools && { tools }), ...sampling };
      const call = (): Promise<ModelReply> => this.#complete(name, endpoint, request, this.#abort);
      const send = (): Promise<ModelReply> => (this.scoringSlots ? this.scoringSlots.run(call) : call());
      // A hook that has outlived its rollout adds nothing to the record.
      this.#abort.throwIfAborted();
      this.#log ??= new OtherCallLog(this.#group.secrets);
      const origin = this.#originOf(name, String(request.model));
      // The record of a call has no logprobs.
      const reply = await this.#log.record(origin, messages, send, sampling.logprobs ? undefined : this.#replayed);
      // Only the policy is scored for being filtered. A verdict or a user's turn that was withheld must not become a score.
      if (isFiltered(reply.finishReason)) {
        const why = `A content filter stopped the reply of the model "${name}" (finish_reason "${reply.finishReason}").`;
        throw new RollpoolError("MODEL_ERROR", why);
      }
      return toCompletion(reply);
    };
    return { model: endpoint.model, client: { chat: { completions: { create } } } };
  }
}

/** A hook may ask a role's server for another model, whose price is not the role's. */
function billedTokensOf({ usage, body }: ModelReply, isRolesModel: boolean): PaidCall["tokens"] {
  return isRolesModel ? billedTokens(usage, readCacheWrites(body.usage)) : null;
}
