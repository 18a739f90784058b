import { expect, test } from "vitest";
import { billedTokens } from "../../dist/src/cost/charge.js";
import { readCacheWrites, readUsage } from "../../dist/src/model/usage.js";

const plain = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };
const reasoning = (reasoning_tokens: number) => ({ completion_tokens_details: { reasoning_tokens } });

test.each([
  ["no details", plain, {}],
  ["vLLM's null details", { ...plain, prompt_tokens_details: null, completion_tokens_details: null }, {}],
  [
    "OpenAI's details",
    { ...plain, prompt_tokens_details: { cached_tokens: 64 }, ...reasoning(12) },
    { cached_tokens: 64, reasoning_tokens: 12 },
  ],
  ["DeepSeek's hits", { ...plain, prompt_cache_hit_tokens: 64, prompt_cache_miss_tokens: 36 }, { cached_tokens: 64 }],
  ["Moonshot's hits", { ...plain, cached_tokens: 64 }, { cached_tokens: 64 }],
  ["SGLang's reasoning", { ...plain, reasoning_tokens: 12 }, { reasoning_tokens: 12 }],
  [
    "xAI's reasoning, which only the total includes",
    { ...plain, total_tokens: 170, ...reasoning(50) },
    { completion_tokens: 70, total_tokens: 170, reasoning_tokens: 50 },
  ],
  [
    "Gemini's unnamed reasoning",
    { ...plain, total_tokens: 170 },
    { completion_tokens: 70, total_tokens: 170, reasoning_tokens: 50 },
  ],
  ["a reply that was all reasoning", { prompt_tokens: 100, total_tokens: 120 }, { reasoning_tokens: 20 }],
  [
    "a prompt count that leaves out the cache",
    { ...plain, prompt_tokens: 10, cache_read_input_tokens: 60, cache_creation_input_tokens: 30 },
    { cached_tokens: 60 },
  ],
  ["a detail above its whole", { ...plain, cached_tokens: 500 }, { cached_tokens: 100 }],
  ["details that are no counts", { ...plain, cached_tokens: -1, reasoning_tokens: "7" }, {}],
])("usage is read from %s", (_, sent, expected) => {
  expect(readUsage(sent)).toEqual({ ...plain, cached_tokens: 0, reasoning_tokens: 0, ...expected });
});

test("each token of a prompt is billed as one kind", () => {
  const sent = { ...plain, prompt_tokens_details: { cached_tokens: 60, cache_write_tokens: 30 } };
  expect(billedTokens(readUsage(sent), readCacheWrites(sent))).toEqual([10, 60, 30, 20]);
});

test.each([[null], [{}], [{ prompt_tokens: 0, completion_tokens: 0 }], [{ total_tokens: 9 }]])(
  "the usage %j cannot be billed",
  (sent) => {
    expect(billedTokens(readUsage(sent), 0)).toBeNull();
  },
);
