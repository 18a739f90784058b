import { RollpoolError } from "../../core/errors.js";
import type { Json, JsonObject } from "../../core/json.js";
import { holdsSecret, redactText } from "../../core/redact.js";
import { addDroppedSettings } from "../../model/providers/setting-warnings.js";
import type { ChatCompletion } from "../../records/context.js";
import { POLICY, REQUEST_REFUSED } from "../../records/summary.js";
import { answer, KEEP_ALIVE, type KeepAlive } from "./answer.js";
import { chatDialect } from "./dialects/chat.js";
import type { Dialect, Translation } from "./dialects/dialect.js";
import { messagesDialect } from "./dialects/messages/index.js";
import { responsesDialect } from "./dialects/responses/index.js";
import { type ApiFailure, toFailure } from "./failure.js";
import { GivenReplies } from "./given-replies.js";
import { RequestBodies } from "./request-bodies.js";
import { type Outcome, RetriedCalls } from "./retried-calls.js";
import { type DialectName, pathOf, ROUTES, type Route, refuse, routeOf } from "./routes.js";
import type { ServedPolicy } from "./served-policy.js";
import { estimateRequestTokens } from "./token-count.js";

const MAX_REFUSAL_WARNINGS = 8;
const MAX_NAME_LENGTH = 100;

/** Answers one rollout's HTTP requests with its policy. It knows nothing of sockets or keys. */
export class RequestHandler {
  readonly #policy: ServedPolicy;
  readonly #keepAlive: KeepAlive;
  readonly #dialects: Record<DialectName, Dialect>;
  readonly #bodies: RequestBodies;
  readonly #calls = new RetriedCalls();
  readonly #replies = new GivenReplies();

  constructor(policy: ServedPolicy, keepAlive = KEEP_ALIVE) {
    this.#policy = policy;
    this.#keepAlive = keepAlive;
    this.#dialects = { chat: chatDialect(policy.limits), messages: messagesDialect(), responses: responsesDialect() };
    this.#bodies = new RequestBodies(policy.limits);
  }

  /** Rejects only if the agent hangs up. */
  async handle(request: Request): Promise<Response> {
    const route = request.method === "POST" ? routeOf(request) : undefined;
    if (!route) return this.#handleOther(request);
    let body: JsonObject;
    try {
      body = await this.#bodies.read(request);
    } catch (thrown) {
      if (!RollpoolError.is(thrown)) throw thrown;
      return this.#refuse(request, route, thrown, thrown.code === "LIMIT_EXCEEDED" ? 413 : 400);
    }
    try {
      // This is not awaited, so that only a fault in the request is caught.
      return this.#serve(request, route, body);
    } catch (thrown) {
      return this.#refuse(request, route, thrown, 400);
    }
  }

  #serve({ headers, signal }: Request, route: Route, body: JsonObject): Response | Promise<Response> {
    const dialect = this.#dialects[route.dialect];
    const translation = dialect.read(body);
    if (route.action === "count_tokens") {
      const object = route.dialect === "responses" ? "response.input_tokens" : undefined;
      return Response.json({ object, input_tokens: estimateRequestTokens(translation.request) });
    }
    if (translation.refusal) throw translation.refusal;
    if (signal.aborted) return Promise.reject(signal.reason);
    this.#warnOfDropped(translation.dropped);
    const attempt = this.#calls.join(translation.request, headers, () => this.#callModel(translation));
    const writer = translation.writer(attempt.id);
    return answer({ attempt, dialect, writer, signal, isStreamed: Boolean(body.stream), keepAlive: this.#keepAlive });
  }

  async #callModel({ request, carriesReasoning }: Translation): Promise<Outcome> {
    try {
      const messages = this.#replies.restore(request.messages, carriesReasoning);
      const reply = await this.#policy.complete({ ...request, messages });
      this.#replies.add(reply.choices[0].message, messages.length);
      return { reply: withoutEchoedKeys(reply, this.#policy.secrets) };
    } catch (thrown) {
      const failure = toFailure(thrown);
      return { failure: { ...failure, message: redactText(failure.message, this.#policy.secrets) } };
    }
  }

  #handleOther(request: Request): Response {
    const { method, headers } = request;
    const path = pathOf(request);
    if (method === "HEAD") return new Response(null);
    if (method === "GET" && path.endsWith("/models")) return Response.json(modelList(this.#policy.model));
    if (method === "GET" && path.includes("/models/")) return Response.json(modelEntry(this.#policy.model));
    const served = [...ROUTES.map((route) => `POST /v1${route.path}`), "GET /v1/models"].join(", ");
    const asked = `${method} ${path.slice(0, MAX_NAME_LENGTH)}`;
    const message = `An AgentEnv does not serve ${asked}. It serves ${served}.`;
    // Codex tries a WebSocket first, and this status makes it use HTTP at once.
    const status = headers.has("upgrade") ? 426 : 404;
    const failure: ApiFailure = { status, kind: "other", code: "unknown_url", message };
    if (method === "POST") this.#warnOfRefusal(request, failure);
    return refuse(request, failure);
  }

  /** A program that is refused usually just exits, and that must not be scored as the policy's answer. */
  #refuse(request: Request, route: Route, thrown: unknown, status: number): Response {
    const failure = toFailure(thrown, status);
    if (route.action === "reply") this.#policy.fail(thrown);
    this.#warnOfRefusal(request, failure);
    return refuse(request, failure);
  }

  /** An agent may go on after a refusal, and then only this warning shows that it was held back. */
  #warnOfRefusal(request: Request, { message }: ApiFailure): void {
    const { warnings, abort } = this.#policy;
    const earlier = warnings.filter(({ code }) => code === REQUEST_REFUSED);
    if (abort.reason || earlier.length >= MAX_REFUSAL_WARNINGS || earlier.some((one) => one.message === message))
      return;
    warnings.push({ code: REQUEST_REFUSED, name: pathOf(request).slice(0, MAX_NAME_LENGTH), message });
  }

  #warnOfDropped(names: readonly string[]): void {
    if (this.#policy.abort.reason) return;
    for (const name of names.map((whole) => whole.slice(0, MAX_NAME_LENGTH))) {
      const message = `The agent's request has ${name}, which cannot be translated. The policy was asked without it.`;
      addDroppedSettings(this.#policy.warnings, POLICY, { [name]: message });
    }
  }
}

/** A server may echo the request's headers beside its answer. */
function withoutEchoedKeys({ choices, usage, ...others }: ChatCompletion, secrets: readonly string[]): ChatCompletion {
  const safe = Object.entries<Json>(others).filter(([, value]) => !holdsSecret(value, secrets));
  return { ...Object.fromEntries(safe), choices, usage };
}

/** This has the fields of both OpenAI's and Anthropic's models. */
function modelEntry(id: string): JsonObject {
  const openAi = { object: "model", created: 0, owned_by: "rollpool" };
  return { id, ...openAi, type: "model", display_name: id, created_at: new Date(0).toISOString() };
}

function modelList(id: string): JsonObject {
  return { object: "list", data: [modelEntry(id)], has_more: false, first_id: id, last_id: id };
}
