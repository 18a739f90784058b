import { fieldsOf } from "./reply.js";
import { type LanguageModel, VERSIONS } from "./specification.js";

export const MODEL_EXAMPLE = 'such as openai("gpt-4.1")';

/** `refuse` is given the end of a sentence, whose subject is whatever wants the model. */
export function assertLanguageModel(model: unknown, refuse: (why: string) => Error): asserts model is LanguageModel {
  const { specificationVersion: version, provider, doGenerate, doStream } = fieldsOf(model);
  // Image and speech models have a doGenerate too, so doStream is what marks a language model.
  if (typeof doGenerate !== "function" || typeof doStream !== "function" || typeof provider !== "string") {
    throw refuse(`takes an AI SDK language model, ${MODEL_EXAMPLE}.`);
  }
  if (!VERSIONS.some((known) => known === version)) {
    const wayOut = version === "v1" ? "Update the provider's package" : "Update rollpool, or use an older provider";
    throw refuse(`knows the specifications ${VERSIONS.join(", ")}, and this model has ${String(version)}. ${wayOut}.`);
  }
}
