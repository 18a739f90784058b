import { type Answer, type Api, pieces, SIGNATURE, TOKENS, textIn } from "./api.js";

const usageMetadata = {
  promptTokenCount: TOKENS.prompt,
  cachedContentTokenCount: TOKENS.cached,
  candidatesTokenCount: TOKENS.completion - TOKENS.reasoning,
  thoughtsTokenCount: TOKENS.reasoning,
  totalTokenCount: TOKENS.prompt + TOKENS.completion,
};

const STATUSES: Record<number, string> = { 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL" };

/** Gemini gives its calls no ids. It signs the first call, or else the last text, which in a stream is an empty one. */
function partsOf({ thought, text = "", calls = [] }: Answer, isStreamed: boolean): object[] {
  const cut = (whole: string) => (isStreamed ? pieces(whole) : [whole].filter(Boolean));
  const signed = thought ? { thoughtSignature: SIGNATURE } : {};
  const thoughts = cut(thought ?? "").map((piece) => ({ text: piece, thought: true }));
  const texts = cut(text).map((piece) => ({ text: piece }));
  if (calls.length > 0) {
    const called = calls.map(({ name, args }, at) => ({ functionCall: { name, args }, ...(at === 0 && signed) }));
    return [...thoughts, ...texts, ...called];
  }
  return isStreamed ? [...thoughts, ...texts, { text: "", ...signed }] : [...thoughts, { text, ...signed }];
}

function chunk(parts: object[], ending?: Answer) {
  const finishReason = ending && (ending.isCut ? "MAX_TOKENS" : "STOP");
  return {
    candidates: [{ index: 0, content: { role: "model", parts }, finishReason }],
    usageMetadata: ending ? usageMetadata : { promptTokenCount: TOKENS.prompt, totalTokenCount: TOKENS.prompt },
    responseId: "response-1",
  };
}

export const google: Api = {
  provider: "google",
  version: "/v1beta",
  path: /^\/v1beta\/models\/[^:]+:(generateContent|streamGenerateContent)$/,
  keyHeader: "x-goog-api-key",
  lastText: (body) => textIn(body.contents.at(-1).parts),
  error: (code, message) => ({ error: { code, message, status: STATUSES[code] ?? "INVALID_ARGUMENT" } }),
  reply: (answer) => chunk(partsOf(answer, false), answer),
  events: (answer) =>
    partsOf(answer, true).map((part, at, parts) => chunk([part], at === parts.length - 1 ? answer : undefined)),
};
