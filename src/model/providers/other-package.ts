// Any AI SDK provider package that the user has installed.
import { messageOf, RollpoolError } from "../../core/errors.js";
import type { PackageSettings, ProviderAdapter } from "./adapter.js";

/** This package has no name of its own to read options under, and asks for no usage in a stream unless told to. */
const EXTRA_SETTINGS: Record<string, object> = {
  "@ai-sdk/openai-compatible": { name: "openaiCompatible", includeUsage: true, supportsStructuredOutputs: true },
};

/** Rejects with a code that stops the run, since no other model call would fare better. */
export async function loadOtherPackage(name: string, moduleUrl: string): Promise<ProviderAdapter> {
  const unusable = (why: string): RollpoolError =>
    new RollpoolError("MODEL_NOT_FOUND", `The provider package "${name}" ${why}`);
  const exported: Record<string, unknown> = await import(moduleUrl).catch((thrown: unknown) => {
    throw unusable(`cannot be loaded: ${messageOf(thrown)}`);
  });
  // By the AI SDK's convention, a package exports a function such as `createMistral`.
  const factories = Object.entries(exported).filter(([key]) => /^create[A-Z]/.test(key));

  const createModel = (settings: PackageSettings, modelId: string): unknown => {
    let why = "is not an AI SDK provider: it exports no function such as createMistral that makes language models.";
    for (const [, create] of factories) {
      try {
        const provider = typeof create === "function" ? create({ ...EXTRA_SETTINGS[name], ...settings }) : undefined;
        if (typeof provider?.languageModel === "function") return provider.languageModel(modelId);
      } catch (thrown) {
        why = `cannot make the model "${modelId}": ${messageOf(thrown)}`;
      }
    }
    throw unusable(why);
  };
  return { createModel, prepare: (request) => ({ request }) };
}
