// Where each provider's calls go, and with which key. No test here opens a connection: `post` is replaced.
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Abort } from "../../dist/src/core/abort.js";
import { httpTransport } from "../../dist/src/model/transports.js";
import { httpRoute } from "../../dist/src/run/http-route.js";
import { TOKENS } from "../support/apis/api.js";
import { anthropic, packagedApis } from "../support/apis/server.js";

const KEYS = { OPENAI_API_KEY: "openai-key", ANTHROPIC_API_KEY: "anthropic-key", GEMINI_API_KEY: "gemini-key" };
const UNSET = [
  ...["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"],
  ...["GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
];
const LOCAL = "http://127.0.0.1:1";

beforeEach(() => {
  for (const name of UNSET) vi.stubEnv(name, undefined);
  for (const [name, key] of Object.entries(KEYS)) vi.stubEnv(name, key);
});
afterEach(() => vi.unstubAllEnvs());

async function intercept(client: object, reply: object = {}) {
  const targets = [];
  const post = async (target) => {
    targets.push(target);
    return { kind: "reply", status: 200, headers: {}, body: JSON.stringify(reply) };
  };
  const transport = httpTransport(httpRoute(client, "m", 0, "client"), { post });
  const exchange = await transport(
    JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hi" }] }),
    new Abort(),
  );
  const [{ origin, path, headers }] = targets;
  const credentials = headers.filter((_, at) => /authorization|api-key/.test(headers[at - 1] ?? ""));
  return { url: origin + path, credentials, exchange };
}

const GEMINI_PATH = "/v1beta/models/m:generateContent";

test.each([
  [{}, "https://api.openai.com/v1/chat/completions", ["Bearer openai-key"]],
  [{ provider: "responses" }, "https://api.openai.com/v1/responses", ["Bearer openai-key"]],
  [{ provider: "anthropic" }, "https://api.anthropic.com/v1/messages", ["anthropic-key"]],
  [{ provider: "google" }, `https://generativelanguage.googleapis.com${GEMINI_PATH}`, ["gemini-key"]],
  [{ provider: "anthropic", baseUrl: LOCAL }, `${LOCAL}/v1/messages`, ["anthropic-key"]],
  [{ provider: "anthropic", baseUrl: `${LOCAL}/v1/`, apiKey: "given" }, `${LOCAL}/v1/messages`, ["given"]],
  [{ provider: "anthropic", baseUrl: `${LOCAL}/gate/messages`, apiKey: "" }, `${LOCAL}/gate/messages`, []],
  [{ provider: "google", baseUrl: LOCAL, apiKey: "" }, LOCAL + GEMINI_PATH, []],
  [
    { provider: "responses", baseUrl: `${LOCAL}/v1?api-version=7`, apiKey: "" },
    `${LOCAL}/v1/responses?api-version=7`,
    [],
  ],
  [{ provider: "responses", baseUrl: "http://a:b@127.0.0.1:1/v1" }, `${LOCAL}/v1/responses`, ["Basic YTpi"]],
  [{ provider: "anthropic", baseUrl: LOCAL, headers: { "X-Api-Key": "own" } }, `${LOCAL}/v1/messages`, ["own"]],
  // One company's server gets its own key, whichever API it is asked to speak.
  [
    { baseUrl: "https://api.anthropic.com/v1" },
    "https://api.anthropic.com/v1/chat/completions",
    ["Bearer anthropic-key"],
  ],
  // A package that is not built in finds its own key only for its own URL.
  [{ provider: "@ai-sdk/anthropic" }, "https://api.anthropic.com/v1/messages", ["anthropic-key"]],
  [{ provider: "@ai-sdk/anthropic", baseUrl: `${LOCAL}/v1` }, `${LOCAL}/v1/messages`, []],
  [
    { provider: "@ai-sdk/openai", baseUrl: LOCAL, apiKeyVar: "GEMINI_API_KEY" },
    `${LOCAL}/responses`,
    ["Bearer gemini-key"],
  ],
])("%j calls %s with %j", async (client, url, credentials) => {
  expect(await intercept(client)).toMatchObject({ url, credentials });
});

test.each([
  ["chat", "OPENAI_BASE_URL", `${LOCAL}/gate`, "/gate/chat/completions"],
  ["responses", "OPENAI_BASE_URL", `${LOCAL}/gate`, "/gate/responses"],
  ["anthropic", "ANTHROPIC_BASE_URL", `${LOCAL}/gate`, "/gate/v1/messages"],
  ["google", "GOOGLE_GEMINI_BASE_URL", LOCAL, GEMINI_PATH],
])("%s goes to %s, unless a URL is given", async (provider, variable, value, path) => {
  vi.stubEnv(variable, value);
  expect((await intercept({ provider })).url).toBe(LOCAL + path);
  expect((await intercept({ provider, baseUrl: "http://127.0.0.1:2/v1" })).url).toMatch("http://127.0.0.1:2/v1/");
  vi.stubEnv(variable, "sk-not-a-url");
  await expect(intercept({ provider })).rejects.toThrow(`The variable ${variable} must be an http or https URL`);
});

test.each(["anthropic", "google"])("%s never gets OpenAI's key or URL", async (provider) => {
  vi.stubEnv("ANTHROPIC_API_KEY", undefined);
  vi.stubEnv("GEMINI_API_KEY", undefined);
  vi.stubEnv("OPENAI_BASE_URL", LOCAL);
  expect(await intercept({ provider })).toMatchObject({ url: expect.stringMatching(/^https:/), credentials: [] });
});

test("an Anthropic key that is kept in OPENAI_API_KEY still reaches Anthropic's chat completions", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-ant-kept");
  expect((await intercept({ baseUrl: "https://api.anthropic.com/v1" })).credentials).toEqual(["Bearer sk-ant-kept"]);
});

test("a key that a package found by itself is hidden when the server echoes it", async () => {
  const { exchange } = await intercept({ provider: "@ai-sdk/anthropic" }, anthropic.error(401, "Bad: anthropic-key"));
  expect(exchange.body).toContain("Bad: [redacted]");
});

test.each(packagedApis)("$provider's usage has OpenAI's details", async (api) => {
  const { exchange } = await intercept({ provider: api.provider }, api.reply({ text: "Hi" }, { model: "m" }));
  expect(JSON.parse(exchange.body).usage).toEqual({
    prompt_tokens: TOKENS.prompt,
    completion_tokens: TOKENS.completion,
    total_tokens: TOKENS.prompt + TOKENS.completion,
    prompt_tokens_details: {
      cached_tokens: TOKENS.cached,
      cache_write_tokens: api === anthropic ? TOKENS.cacheWrite : 0,
    },
    completion_tokens_details: { reasoning_tokens: TOKENS.reasoning },
  });
});
