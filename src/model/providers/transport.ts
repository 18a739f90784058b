// Makes a model call through a provider package, and reports it as if a chat completions server had answered.

import type { Abort } from "../../core/abort.js";
import { messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { cutBeforeRedacting, redactText } from "../../core/redact.js";
import { type Exchange, type HttpRoute, routeSecrets } from "../../records/call.js";
import { assertLanguageModel } from "../ai-sdk/language-model.js";
import { toCompletion } from "../ai-sdk/reply.js";
import { readChatRequest, toCallOptions } from "../ai-sdk/request.js";
import { collectStream } from "../ai-sdk/stream.js";
import type { Connections } from "../connections.js";
import type { PackageSettings, PreparedRequest, ProviderAdapter } from "./adapter.js";
import { droppedSettings } from "./dropped-settings.js";
import { errorIn } from "./late-error.js";
import { loadOtherPackage } from "./other-package.js";
import { NO_KEY, ProviderFetch } from "./provider-fetch.js";

/** Each package is loaded only by a run that uses it. */
const BUILT_IN_ADAPTERS = new Map<string, () => Promise<{ adapter: ProviderAdapter }>>([
  ["anthropic", () => import("./anthropic.js")],
  ["google", () => import("./google.js")],
  ["responses", () => import("./responses.js")],
]);

const MAX_DETAIL_LENGTH = 300;

/** What a package made of a model call. */
type Attempt = { result: unknown } | { thrown: unknown };

interface FinishedCall {
  route: HttpRoute;
  prepared: PreparedRequest;
  http: ProviderFetch;
  attempt: Attempt;
}

export async function providerTransport(
  route: HttpRoute,
  connections: Connections,
): Promise<(body: string, abort: Abort, onBytes?: () => void) => Promise<Exchange>> {
  const adapter = await loadAdapter(route);
  return async (body, abort, onBytes) => {
    const prepared = adapter.prepare(readChatRequest(JSON.parse(body)));
    const { nativeSettings = {} } = prepared;
    const http = new ProviderFetch({ route, connections, abort, onBytes, nativeSettings });
    const generating = generate(adapter, packageSettings(route, http, prepared), prepared, route);
    const attempt = await abort.race(generating.catch((thrown: unknown) => ({ thrown })));
    if (http.stoppedBy !== undefined) throw http.stoppedBy;
    return toExchange({ route, prepared, http, attempt });
  };
}

async function loadAdapter({ provider, provider_module }: HttpRoute): Promise<ProviderAdapter> {
  const load = BUILT_IN_ADAPTERS.get(provider);
  return load ? (await load()).adapter : loadOtherPackage(provider, provider_module ?? provider);
}

function packageSettings(route: HttpRoute, http: ProviderFetch, { request }: PreparedRequest): PackageSettings {
  // A package adds its path to the end of the base URL, so `ProviderFetch` adds the query and the login afterwards.
  const url = route.base_url === null ? undefined : new URL(route.base_url);
  let madeIds = 0;
  return {
    baseURL: url && url.origin + url.pathname.replace(/\/+$/, ""),
    apiKey: route.package_finds_key ? undefined : (route.api_key ?? NO_KEY),
    fetch: http.fetch,
    // A package's own ids are random, which would make the same reply differ from one call to the next.
    generateId: () => {
      madeIds++;
      return `call_${request.messages.length}_${madeIds - 1}`;
    },
  };
}

async function generate(
  adapter: ProviderAdapter,
  settings: PackageSettings,
  { request }: PreparedRequest,
  { provider }: HttpRoute,
): Promise<Attempt> {
  const model = adapter.createModel(settings, request.model);
  assertLanguageModel(model, (why) => new RollpoolError("MODEL_NOT_FOUND", `The provider "${provider}" ${why}`));
  const options = toCallOptions(request, model);
  if (request.stream !== true) return { result: await model.doGenerate(options) };
  const { stream } = await model.doStream(options);
  return { result: await collectStream(stream, adapter.parsesArguments ?? false) };
}

/** A failure keeps the server's own status, headers and words, so that it is classified like any other. */
function toExchange({ route, prepared, http, attempt }: FinishedCall): Exchange {
  const hideKeys = (text: string): string => redactText(text, [...routeSecrets(route), ...http.secrets]);
  const completed = (result: unknown): Exchange => {
    const dropped_settings = droppedSettings(route.provider, prepared, result, http.sentBody);
    const body = JSON.stringify({ ...toCompletion(result, prepared.request.model), dropped_settings });
    return { kind: "reply", status: 200, headers: {}, body };
  };

  const { exchange } = http;
  if (exchange === undefined) {
    return "result" in attempt ? completed(attempt.result) : refusedByPackage(attempt.thrown, route, hideKeys);
  }
  if (exchange.kind !== "reply") return exchange;
  if (exchange.status >= 300) return { ...exchange, body: hideKeys(exchange.body) };

  const failed = (error: unknown): Exchange => ({
    ...exchange,
    headers: { ...exchange.headers, "content-type": "application/json" },
    body: hideKeys(JSON.stringify({ error })),
  });
  const error = errorIn(exchange.body);
  if (error !== undefined) return failed(error);
  if ("result" in attempt) return completed(attempt.result);
  // A package's message may go on to quote the reply, and a model's words must not be taken for a server's.
  const [why = ""] = hideKeys(messageOf(attempt.thrown)).split(/:|\n/);
  return failed({
    message: `The provider "${route.provider}" cannot read the reply: ${cutBeforeRedacting(why, MAX_DETAIL_LENGTH)}`,
  });
}

/** The package sent nothing, because it lacks a setting or cannot translate this request. */
function refusedByPackage(thrown: unknown, { provider }: HttpRoute, hideKeys: (text: string) => string): Exchange {
  const said = hideKeys(messageOf(thrown));
  if (RollpoolError.is(thrown)) return { kind: "threw", code: thrown.code, message: said };
  const name = textProperty(thrown, "name");
  const message = `The provider "${provider}" cannot send this request: ${said}`;
  if (name === "AI_LoadAPIKeyError") return { kind: "threw", code: "MODEL_AUTH", message };
  return { kind: "threw", code: name === "AI_LoadSettingError" ? "MODEL_NOT_FOUND" : "MODEL_ERROR", message };
}
