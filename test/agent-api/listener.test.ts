import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { afterEach, expect, test, vi } from "vitest";
import { completion, send } from "../support/model-server.js";
import { DIALECTS, play, user } from "./agent.js";

afterEach(() => vi.unstubAllEnvs());

test("a key works only for its own rollout, and only until run has ended", async () => {
  const first = await play(async (agent) => agent);
  const second = await play(async ({ options, post }) => {
    expect(options.apiKey).not.toBe(first.value.options.apiKey);
    for (const authorization of [`Bearer ${first.value.options.apiKey}`, "Bearer other", ""]) {
      const response = await post("/responses", { input: "q" }, { headers: { authorization } });
      expect(response.status).toBe(401);
    }
  });
  expect(second.sent).toEqual([]);
  expect(second.result.error).toBeNull();
  const { options, endpoint } = first.value;
  await expect(new OpenAI(options).models.list()).rejects.toMatchObject({ status: 401, code: "invalid_api_key" });
  await expect(new Anthropic(options).models.list()).rejects.toMatchObject({
    error: { type: "error", error: { type: "authentication_error" } },
  });
  await expect(endpoint()).rejects.toThrow("The rollout has ended.");
});

test("the policy's key is in no variable, reply or error, even if its server echoes it", async () => {
  const key = "sk-the-real-key";
  vi.stubEnv("OPENAI_API_KEY", key);
  const seenByPolicy = new Set();
  const { value } = await play(
    async ({ post, endpoint }) => {
      const seen = [JSON.stringify(await endpoint())];
      for (const { path, ask } of [...DIALECTS, ...DIALECTS]) seen.push(await (await post(path, ask)).text());
      return seen.join("\n");
    },
    {
      policy: (() => {
        let count = 0;
        return ({ headers: { authorization } }, response) => {
          seenByPolicy.add(authorization);
          if (count++ % 2) return send(response, 400, { error: { message: `Echo: ${authorization}` } });
          return completion("fine", {}, { echo: { authorization } });
        };
      })(),
      call: ({ baseUrl }) => ({ client: { baseUrl, apiKeyVar: "OPENAI_API_KEY" } }),
    },
  );
  expect([...seenByPolicy]).toEqual([`Bearer ${key}`]);
  expect(value).toContain("Echo:");
  expect(value).not.toContain(key);
});

test("the variables point at loopback, and exempt it from a proxy", async () => {
  vi.stubEnv("HTTP_PROXY", "http://127.0.0.1:1");
  vi.stubEnv("no_proxy", "example.test");
  const { value } = await play(({ endpoint }) => Promise.all([endpoint(), endpoint()]));
  const [{ baseUrl, apiKey, env }, again] = value;
  expect(again).toEqual(value[0]);
  expect(baseUrl).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/v1$/);
  expect(env).toEqual({
    OPENAI_BASE_URL: baseUrl,
    OPENAI_API_BASE: baseUrl,
    OPENAI_API_KEY: apiKey,
    ANTHROPIC_BASE_URL: baseUrl.slice(0, -3),
    ANTHROPIC_API_KEY: apiKey,
    ANTHROPIC_AUTH_TOKEN: apiKey,
    NO_PROXY: "example.test,127.0.0.1",
    no_proxy: "example.test,127.0.0.1",
  });
});

test("probes and lists of models are answered, and are no turns", async () => {
  const { result } = await play(async ({ options, post }) => {
    expect((await fetch(new URL("/api/hello", options.baseURL), { method: "HEAD" })).status).toBe(200);
    expect((await new OpenAI(options).models.list()).data).toMatchObject([{ id: "stand-in", object: "model" }]);
    expect((await new Anthropic(options).models.list()).data).toMatchObject([{ id: "stand-in", type: "model" }]);
    expect(await new OpenAI(options).models.retrieve("other")).toMatchObject({ id: "stand-in" });
    expect((await post("/unknown", undefined, { method: "GET" })).status).toBe(404);
    await post("/messages", { messages: [user("q")] });
  });
  expect(result).toMatchObject({ reward: 1, warnings: [], trajectory: [{}] });
});

test("another API and a compressed body are refused by name", async () => {
  const { value, result } = await play(async ({ post }) => [
    await (await post("/responses", "x", { headers: { "content-encoding": "zstd" } })).text(),
    await (await post("/responses", { input: "q" })).text(),
    await (await post("/embeddings", {})).text(),
  ]);
  expect(value[0]).toContain("zstd");
  expect(value[2]).toContain("does not serve POST /v1/embeddings");
  expect(result).toMatchObject({ reward: 1, warnings: [{ name: "/v1/responses" }, { name: "/v1/embeddings" }] });
});
