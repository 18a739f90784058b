// These only look URLs up in the table. Nothing is sent to them.
import { calcPrice, waitForUpdate } from "@pydantic/genai-prices";
import { expect, onTestFinished, test, vi } from "vitest";
import { chargeMicros } from "../../dist/src/cost/charge.js";
import { dollars } from "../../dist/src/cost/dollars.js";
import { listPrice } from "../../dist/src/cost/list-prices.js";

const NOW = new Date("2026-12-01T03:00:00Z");
const LOCAL = "http://127.0.0.1:8000/v1";

test.each([
  ["gpt-4o-mini", "https://api.openai.com/v1", "openai/gpt-4o-mini"],
  ["models/gemini-2.5-pro", "https://generativelanguage.googleapis.com/v1beta/openai", "google/gemini-2.5-pro"],
  ["deepseek-chat", "https://api.deepseek.com", "deepseek/deepseek-chat"],
  ["gpt-4o-mini", LOCAL, "openai/gpt-4o-mini"],
  ["openai/gpt-4o-mini", "https://gateway.example/v1", "openai/gpt-4o-mini"],
  ["claude-sonnet-4-5", null, "anthropic/claude-sonnet-4-5"],
  ["deepseek-chat", LOCAL, undefined],
  ["gpt-oss-120b", LOCAL, undefined],
  ["mistral-7b", "https://gateway.example/v1", undefined],
  ["llama-distilled-from-claude-sonnet-4-5", LOCAL, undefined],
  ["no-such-model", "https://api.openai.com/v1", undefined],
])("%s at %s is listed as %s, and nothing is fetched", async (model, baseUrl, listedAs) => {
  const fetch = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("No price may be fetched."));
  onTestFinished(() => fetch.mockRestore());
  expect((await listPrice({ model, baseUrl }, NOW))?.listed_as).toBe(listedAs);
  expect(fetch).not.toHaveBeenCalled();
});

test.each([
  ["openai", "https://api.openai.com/v1"],
  ["anthropic", "https://api.anthropic.com/v1"],
  ["google", "https://generativelanguage.googleapis.com/v1beta"],
  ["x-ai", "https://api.x.ai/v1"],
])("a call to any model of %s costs what the table's own arithmetic says", async (providerId, baseUrl) => {
  const provider = (await waitForUpdate())?.find(({ id }) => id === providerId);
  let compared = 0;
  for (const { id: model } of provider?.models ?? []) {
    const policy = await listPrice({ model, baseUrl }, NOW);
    if (policy === null) continue;
    compared++;
    const thresholds = policy.tiers.flatMap(({ above_prompt_tokens: above }) => [above, above + 1]);
    for (const prompt of [1000, ...thresholds]) {
      const usage = { input_tokens: prompt, cache_read_tokens: 300, cache_write_tokens: 200, output_tokens: 70 };
      const micros = chargeMicros({ role: "policy", tokens: [prompt - 500, 300, 200, 70] }, { policy });
      expect(micros / 1e6, model).toBeCloseTo(calcPrice(usage, model, { providerId, timestamp: NOW }).total_price, 9);
    }
  }
  expect(compared).toBeGreaterThan(5);
});

test("a price does not depend on the hour", async () => {
  const model = { model: "deepseek-chat", baseUrl: "https://api.deepseek.com" };
  const day = await listPrice(model, new Date("2025-06-01T08:00:00Z"));
  expect(await listPrice(model, new Date("2025-06-01T20:00:00Z"))).toEqual(day);
});

test("a cheaper service tier has its own price", async () => {
  const model = { model: "gpt-5", baseUrl: "https://api.openai.com/v1" };
  const flex = await listPrice({ ...model, serviceTier: "flex" }, NOW);
  expect(flex.output).toBeLessThan((await listPrice(model, NOW)).output);
});

test("no amount is shown as nothing", () => {
  const shown = [0, 0.0000123456, 0.05, 0.9999, 12.345678, 1234567].map(dollars);
  expect(shown).toEqual(["$0.00", "$0.0000123", "$0.05", "$1.00", "$12.35", "$1,234,567.00"]);
});
