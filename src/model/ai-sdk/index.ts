import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { functionOf, validate } from "../../core/validation.js";
import type { ChatClient } from "../client.js";
import { toClientError } from "./failure.js";
import { assertLanguageModel, MODEL_EXAMPLE } from "./language-model.js";
import { fieldsOf, toCompletion } from "./reply.js";
import { readChatRequest, toCallOptions } from "./request.js";
import type { LanguageModel } from "./specification.js";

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
  assertGivenModel(model);
  const { onWarning } = validate(optionsSchema, options, "INVALID_OPTIONS", "fromAiSdk");
  const reportWarnings = onWarning && warningReporter(onWarning);
  const create: ChatClient["chat"]["completions"]["create"] = async (body, { signal } = {}) => {
    signal?.throwIfAborted();
    const callOptions = { ...toCallOptions(readChatRequest(body), model), abortSignal: signal ?? undefined };
    let result: unknown;
    try {
      result = await model.doGenerate(callOptions);
    } catch (thrown) {
      signal?.throwIfAborted();
      throw await toClientError(thrown, model);
    }
    reportWarnings?.(result);
    return toCompletion(result, model.modelId);
  };
  return { chat: { completions: { create } } };
}

/** Returns a function that passes on those warnings of a result that it has not seen before. */
function warningReporter(onWarning: Required<AiSdkOptions>["onWarning"]): (result: unknown) => void {
  const reported = new Set<string>();
  return (result) => {
    const { warnings } = fieldsOf(result);
    if (!Array.isArray(warnings)) return;
    for (const warning of warnings) {
      const key = JSON.stringify(warning);
      if (reported.has(key) || reported.size >= MAX_WARNINGS) continue;
      reported.add(key);
      onWarning(fieldsOf(warning));
    }
  };
}

function assertGivenModel(model: unknown): asserts model is LanguageModel {
  const refuse = (why: string): RollpoolError => new RollpoolError("INVALID_OPTIONS", `fromAiSdk ${why}`);
  if (typeof model === "string") {
    throw refuse(
      `takes a model, and not its name. Pass gateway(name) from "ai", or a provider's model, ${MODEL_EXAMPLE}.`,
    );
  }
  if (typeof model === "function") {
    throw refuse(`takes a model, and not a provider. Call it with a name, ${MODEL_EXAMPLE}.`);
  }
  assertLanguageModel(model, refuse);
}
