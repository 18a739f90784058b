import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import { describe, expect, onTestFinished, test } from "vitest";
import { renderSummary } from "../../dist/src/cli/print/summary.js";
import { refusal, texts } from "../conformance/suite.js";
import { completion, type Handler } from "../support/model-server.js";
import { needsProgram } from "../support/needs.js";
import { allClients, clients, failing, inTurn, serve } from "./clients.js";

const refusing = (message: string, status = 400) => failing(status, { error: { message } });
const bySettings = clients[0].connect;
const TOO_LONG = "prompt is too long: 9 tokens > 8 maximum";
const CUT_OFF = "Could not finish the message because max_tokens or model output limit was reached.";

describe("a prompt that fits the context, but not together with max_tokens", () => {
  const CONTEXT = 32_768;
  const PROMPT = 12;
  const ROOM = CONTEXT - PROMPT;
  const wordings: Record<string, (asked: number) => string> = {
    SGLang: (asked) =>
      `Requested token count exceeds the model's maximum context length of ${CONTEXT} tokens. You requested a total of ${PROMPT + asked} tokens: ${PROMPT} tokens from the input messages and ${asked} tokens for the completion.`,
    "OpenAI and older vLLM": (asked) =>
      `This model's maximum context length is ${CONTEXT} tokens. However, you requested ${PROMPT + asked} tokens (10 in the messages, 2 in the functions, and ${asked} in the completion).`,
    vLLM: (asked) =>
      `'max_tokens' or 'max_completion_tokens' is too large: ${asked}. This model's maximum context length is ${CONTEXT} tokens and your request has ${PROMPT} input tokens (${asked} > ${CONTEXT} - ${PROMPT}).`,
    "newer vLLM": (asked) =>
      `This model's maximum context length is ${CONTEXT} tokens. However, you requested ${asked} output tokens and your prompt contains ${PROMPT} input tokens, for a total of ${PROMPT + asked} tokens.`,
    TGI: (asked) =>
      `Input validation error: \`inputs\` tokens + \`max_new_tokens\` must be <= ${CONTEXT}. Given: ${PROMPT} \`inputs\` tokens and ${asked} \`max_new_tokens\``,
    Anthropic: (asked) =>
      `input length and \`max_tokens\` exceed context limit: ${PROMPT} + ${asked} > ${CONTEXT}, decrease input length or \`max_tokens\` and try again`,
    OpenRouter: (asked) =>
      `This endpoint's maximum context length is ${CONTEXT} tokens. However, you requested about ${PROMPT + asked} tokens (${PROMPT} of text input, ${asked} in the output).`,
    Perplexity: (asked) =>
      `Requested ${asked} to generate tokens, following a prompt of length ${PROMPT}, which exceeds the max limit of ${CONTEXT} tokens.`,
  };

  /** `refuse` gives the server's message for a limit that it does not take. */
  async function ask(refuse: (asked: number) => string | false, samplingArgs: object, connect = bySettings) {
    const limitOf = ({ body }) => body.max_completion_tokens ?? body.max_tokens;
    const { run, model } = await serve(connect, (request, response) => {
      const message = refuse(limitOf(request));
      return message ? refusing(message)(request, response) : "fits";
    });
    const result = await run({ samplingArgs });
    return { result, limits: model.requests.map(limitOf), last: model.requests.at(-1)?.body };
  }

  describe.each(allClients)("$name", ({ connect }) => {
    test.each(Object.keys(wordings))("is asked again with the room that %s says is left", async (api) => {
      const refuse = (asked: number) => asked > ROOM && wordings[api](asked);
      const { result, limits } = await ask(refuse, { max_tokens: CONTEXT }, connect);
      expect(result).toMatchObject({ error: null, stop_condition: "completed", warnings: [] });
      expect(limits).toEqual([CONTEXT, ROOM]);
    });
  });

  test("keeps the name of its limit", async () => {
    const { last } = await ask((asked) => asked > ROOM && wordings.vLLM(asked), { max_completion_tokens: CONTEXT });
    expect(last).toMatchObject({ max_completion_tokens: ROOM });
    expect(last).not.toHaveProperty("max_tokens");
  });

  test("gets a limit, if the server's own default is what does not fit", async () => {
    const { limits } = await ask((asked = CONTEXT) => asked > ROOM && wordings.TGI(asked), {});
    expect(limits).toEqual([undefined, ROOM]);
  });

  test("gets through a server that checks the limit alone first, and will not fill its context exactly", async () => {
    const refuse = (asked: number) =>
      asked > CONTEXT
        ? `max_completion_tokens is too large: ${asked}.This model supports at most ${CONTEXT} completion tokens.`
        : asked >= ROOM && wordings.SGLang(asked);
    const { result, limits } = await ask(refuse, { max_tokens: 50_000 });
    expect(texts([result])).toEqual(["fits"]);
    expect(limits).toEqual([50_000, CONTEXT, ROOM, ROOM - 1]);
  });

  test("is sent with no limit to a vLLM that stopped counting it", async () => {
    const refuse = (asked: number) => {
      if (asked > CONTEXT)
        return `max_tokens=${asked} cannot be greater than max_model_len=${CONTEXT}. Please request fewer.`;
      const counted = `you requested ${asked} output tokens and your prompt contains at least ${CONTEXT - asked + 1} input tokens`;
      return asked > ROOM && `This model's maximum context length is ${CONTEXT} tokens. However, ${counted}.`;
    };
    const { result, limits } = await ask(refuse, { max_tokens: 50_000 });
    expect(texts([result])).toEqual(["fits"]);
    expect(limits).toEqual([50_000, CONTEXT, undefined]);
  });

  test("is too long after all, if the server takes no limit that small", async () => {
    const refuse = (asked: number) =>
      asked > ROOM ? wordings.Anthropic(asked) : "`max_tokens` must be greater than `thinking.budget_tokens`.";
    const { result } = await ask(refuse, { max_tokens: CONTEXT });
    expect(result).toMatchObject({ error: null, stop_condition: "prompt_too_long" });
  });

  test("is not asked for ever", async () => {
    const { result, limits } = await ask(wordings.SGLang, { max_tokens: CONTEXT });
    expect(result.stop_condition).toBe("prompt_too_long");
    expect(limits).toHaveLength(6);
  });
});

describe.each(allClients)("$name", ({ name, connect }) => {
  const BROKEN = '{"a": 1,';
  const brokenCall = { id: "c", type: "function", function: { name: "add", arguments: BROKEN } };
  const argumentsIn = ({ body }) => body.messages[1]?.tool_calls[0].function.arguments;
  const callsBadly =
    (onBrokenHistory: Handler): Handler =>
    (request, response) => {
      if (request.body.messages.length === 1) return completion({ content: null, tool_calls: [brokenCall] });
      return argumentsIn(request) === BROKEN ? onBrokenHistory(request, response) : "sorry";
    };

  test.each([
    [400, "Unterminated string starting at: line 1 column 8 (char 7)"],
    [500, "Failed to parse tool call arguments as JSON: unexpected end of input"],
  ])("a model goes on after broken tool arguments that the server refuses with %i", async (status, message) => {
    const { run, model } = await serve(connect, callsBadly(refusing(message, status)), { kind: "tool" });
    expect(await run()).toMatchObject({
      error: null,
      completion: [
        { tool_calls: [brokenCall] },
        { content: expect.stringContaining("not valid JSON") },
        { content: "sorry" },
      ],
      trajectory: [{ reply: { tool_calls: [brokenCall] } }, {}],
    });
    // The AI SDK takes only an object as arguments, so it never sends the broken ones.
    const sent = name === "through fromAiSdk" ? ["{}"] : [BROKEN, "{}"];
    expect(model.requests.slice(1).map(argumentsIn)).toEqual(sent);
  });

  test("a broken tool call that Groq sends as an error is the model's reply", async () => {
    const error = {
      message: "Failed to call a function.",
      code: "tool_use_failed",
      failed_generation: "<function=add{",
    };
    const { run } = await serve(connect, failing(400, { error }), { kind: "tool" });
    expect(await run()).toMatchObject({ error: null, completion: [{ content: "<function=add{" }] });
  });

  const emptyMessage = { choices: [{ index: 0, message: {}, finish_reason: "stop" }] };
  test.each([
    ["insufficient_system_resource", completion("part", { finish_reason: "insufficient_system_resource" })],
    ["an empty message", emptyMessage],
  ])("a reply with %s is tried again, and is then an error", async (_, reply) => {
    const { run, model } = await serve(connect, ({ last }) => (last === "ping" ? "pong" : reply));
    expect(await run({ maxModelRetries: 1 })).toMatchObject({ reward: null, error: { code: "MODEL_ERROR" } });
    expect(model.requests.filter(({ last }) => last === "q")).toHaveLength(2);
  });

  test("a self-signed certificate stops the run at once, and names NODE_EXTRA_CA_CERTS", async (context) => {
    const openssl = needsProgram(context, "openssl", ["version"]);
    const command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=localhost";
    const pem = execFileSync(openssl, command.split(" "), { stdio: "pipe" });
    const server = createServer({ key: pem, cert: pem });
    let connections = 0;
    server.on("connection", () => connections++);
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());

    const { run } = await serve(() => connect(`https://127.0.0.1:${server.address().port}/v1`), refusing("unused"));
    await expect(run()).rejects.toMatchObject(refusal("MODEL_UNAVAILABLE", /self.signed.*NODE_EXTRA_CA_CERTS/));
    expect(connections).toBe(1);
  });

  if (name !== "by settings") return;

  test("a server that takes broken tool arguments is sent what the model wrote", async () => {
    const { run } = await serve(
      connect,
      callsBadly(() => "taken"),
      { kind: "tool" },
    );
    expect((await run()).completion.at(-1).content).toBe("taken");
  });

  test("a server that has refused broken tool arguments is not sent any again", async () => {
    const { run, model } = await serve(connect, callsBadly(refusing("Expecting value")), { kind: "tool" });
    await run();
    await run();
    expect(model.requests.filter((request) => argumentsIn(request) === BROKEN)).toHaveLength(1);
  });
});

describe("a refusal that ends a rollout", () => {
  test("is in the summary in the server's words, when it is of every row's first prompt", async () => {
    const { env, options } = await serve(bySettings, refusing(TOO_LONG));
    const summary = renderSummary((await env.evaluate(options)).metadata);
    expect(summary).toMatch(/Warnings +PROMPT_TOO_LONG \(first prompt\) in 12 rollouts/);
    expect(summary).toContain(TOO_LONG);
  });

  test("is counted apart when the policy had replied before", async () => {
    const handler = inTurn(() => "a", refusing(TOO_LONG));
    const { run } = await serve(bySettings, handler, { kind: "multi" });
    expect((await run()).warnings).toEqual([
      { code: "PROMPT_TOO_LONG", name: "later prompt", message: `HTTP 400: ${TOO_LONG}` },
    ]);
  });

  test("leaves no warning once compaction has got past it", async () => {
    const replies = (text: string) => () => text;
    const handler = inTurn(replies("a"), replies("b"), refusing(TOO_LONG), replies("summary"), replies("c"));
    const { env, options } = await serve(bySettings, handler, { kind: "multi", compaction: { aboveTokens: 9000 } });
    const result = await env.runRollout({ question: "q", turns: 3 }, options);
    expect(result.completion.at(-1).content).toBe("c");
    expect(result.warnings).toEqual([]);
  });

  test.each([CUT_OFF, "Content Exists Risk"])("is an error, and no score, when a judge gets %j", async (message) => {
    const handler: Handler = (request, response) => (request.last === "q" ? "a" : refusing(message)(request, response));
    const { run, options } = await serve(bySettings, handler, { models: ["judge"] });
    const { reward, error } = await run({ models: { judge: options } });
    expect(reward).toBeNull();
    expect(error?.message).toContain(message);
  });
});

test("a reply that the server refused to finish is asked for again under lengthRetries", async () => {
  const handler = inTurn(refusing(CUT_OFF), () => "brief");
  const { run } = await serve(bySettings, handler, { kind: "multi", lengthRetries: 1, maxTurns: 1 });
  expect((await run()).completion.map(({ content }) => content).slice(0, 3)).toEqual([
    "…",
    expect.stringContaining("cut off"),
    "brief",
  ]);
});

test("a reasoning model that cannot finish the probe has answered it, so a bad row is not an outage", async () => {
  const { run } = await serve(bySettings, (request, response) =>
    (request.last === "ping" ? refusing(CUT_OFF) : refusing("Oops", 500))(request, response),
  );
  expect((await run({ maxModelRetries: 0 })).error?.code).toBe("MODEL_ERROR");
});
