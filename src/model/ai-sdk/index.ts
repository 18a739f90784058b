import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { functionOf, validate } from "../../core/validation.js";
import type { ChatClient } from "../client.js";
import { toClientError } from "./failure.js";
import { fieldsOf, toCompletion } from "./reply.js";
import { toCallOptions } from "./request.js";
import { type LanguageModel, VERSIONS } from "./specification.js";

/** Any AI SDK language model. It is described here, so that these types need no SDK installed. */
interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
}

interface AiSdkOptions {
  /** Called once for each distinct warning of the provider's, such as that it ignores a setting. */
  onWarning?: (warning: Record<string, unknown>) => void;
}

const optionsSchema = z.strictObject({ onWarning: functionOf<Required<AiSdkOptions>["onWarning"]>().optional() });
const MAX_WARNINGS = 1000;

/**
 * Makes a Vercel AI SDK language model a `client`. It stays in the caller's process. A string passes the compiler,
 * because the SDK's `LanguageModel` type includes one, and is refused.
 */
export function fromAiSdk(model: AiSdkModel | string, options: AiSdkOptions = {}): ChatClient {
  assertLanguageModel(model);
  const { onWarning } = validate(optionsSchema, options, "INVALID_OPTIONS", "fromAiSdk");
  const warned = new Set<string>();
  const create: ChatClient["chat"]["completions"]["create"] = async (body, { signal } = {}) => {
    signal?.throwIfAborted();
    const call = { ...toCallOptions(body, model), abortSignal: signal ?? undefined };
    let result: unknown;
    try {
      result = await model.doGenerate(call);
    } catch (thrown) {
      signal?.throwIfAborted();
      throw await toClientError(thrown, model);
    }
    const { warnings } = fieldsOf(result);
    for (const warning of onWarning && Array.isArray(warnings) ? warnings : []) {
      const key = JSON.stringify(warning);
      if (warned.has(key) || warned.size >= MAX_WARNINGS) continue;
      warned.add(key);
      onWarning?.(fieldsOf(warning));
    }
    return toCompletion(result, model.modelId);
  };
  return { chat: { completions: { create } } };
}

function assertLanguageModel(model: unknown): asserts model is LanguageModel {
  const refuse = (why: string): RollpoolError => new RollpoolError("INVALID_OPTIONS", `fromAiSdk ${why}`);
  const example = 'such as openai("gpt-4.1")';
  if (typeof model === "string")
    throw refuse(`takes a model, and not its name. Pass gateway(name) from "ai", or a provider's model, ${example}.`);
  if (typeof model === "function") throw refuse(`takes a model, and not a provider. Call it with a name, ${example}.`);
  const { specificationVersion: version, provider, doGenerate, doStream } = fieldsOf(model);
  // Image and speech models have a doGenerate too.
  if (typeof doGenerate !== "function" || typeof doStream !== "function" || typeof provider !== "string")
    throw refuse(`takes an AI SDK language model, ${example}.`);
  if (!VERSIONS.some((known) => known === version)) {
    const wayOut = version === "v1" ? "Update the provider's package" : "Update rollpool, or use an older provider";
    throw refuse(`knows the specifications ${VERSIONS.join(", ")}, and this model has ${String(version)}. ${wayOut}.`);
  }
}
