import { readFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { completion, send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { baseline, column, conformance, gate, SCRIPTED, texts } from "./suite.js";

const user = (content: string) => ({ role: "user", content });
const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15, cached_tokens: 0, reasoning_tokens: 0 };

conformance("records", ({ shared }) => {
  test("a result has every key, with null for what is unknown", async () => {
    const model = await startModel();
    const result = await (await shared()).runRollout({ question: "hi", answer: "hi", level: 3 }, model.options);
    const reply = { role: "assistant", content: "hi" };
    expect(result).toStrictEqual({
      id: `${result.group_id}-0`,
      group_id: expect.any(String),
      row: 0,
      rollout_index: 0,
      example_id: 0,
      task: null,
      source: null,
      input_hash: expect.stringMatching(/^[\da-f]{32}$/),
      seed: expect.any(Number),
      prompt: [user("hi")],
      completion: [reply],
      tools: null,
      answer: "hi",
      info: { level: 3 },
      reward: 1,
      advantage: null,
      metrics: { correct: 1, bonus: null, length: 2, peers: null },
      reasons: {},
      other_calls: [],
      error: null,
      warnings: [],
      stop_condition: "completed",
      is_truncated: false,
      trajectory: [
        {
          kept_messages: 1,
          messages: [],
          reply,
          finish_reason: "stop",
          usage,
          tokens: null,
          reward: 1,
          advantage: null,
          policy_version: null,
          actor: null,
        },
      ],
      token_usage: { policy: usage, models: {} },
      timing: expect.objectContaining({
        worker_id: expect.any(String),
        paid_calls: [{ role: "policy", tokens: [10, 0, 0, 5] }],
        spans: expect.arrayContaining([expect.objectContaining({ kind: "model", name: "policy" })]),
      }),
      attempts: 1,
      policy_version: null,
      state: {},
    });
  });

  test("evaluate gives row order whatever finishes first, and saves what it returns", async () => {
    const others = gate();
    const model = await startModel(({ last }) => (last === "q0" ? others.opened.then(() => last) : last));
    const runDir = join(scratchDir(), "run");
    const done: number[] = [];
    const onProgress = (progress: { done: number }) => done.push(progress.done) === 3 && others.open();
    const outputs = await (await shared()).evaluate({
      ...model.options,
      numExamples: 3,
      rolloutsPerExample: 2,
      runDir,
      onProgress,
    });
    expect(Object.keys(outputs)).toEqual(["rollouts", "metadata"]);
    expect(outputs.rollouts.map((one) => `${one.row}.${one.rollout_index}`).join(" ")).toBe("0.0 0.1 1.0 1.1 2.0 2.1");
    expect(done).toEqual([0, 2, 4, 6]);
    expect(outputs.metadata).toMatchObject({
      format_version: 1,
      env_id: SCRIPTED,
      model: "stand-in",
      base_url: model.baseUrl,
      num_examples: 3,
      rollouts_per_example: 2,
      num_rollouts: 6,
      num_errors: 0,
      avg_reward: 2 / 3,
      stderr: expect.closeTo(1 / 3),
      stop_conditions: { completed: 6 },
      usage: { policy: { total_tokens: 90 } },
      path_to_save: runDir,
    });
    const lines = readFileSync(join(runDir, "results.jsonl"), "utf8").trimEnd().split("\n");
    expect(lines.map((line) => JSON.parse(line))).toEqual(outputs.rollouts);
  });

  test("generate groups by source, task and id, or by content, and keeps input order", async () => {
    const inputs = [
      { question: "a", example_id: 1 },
      { question: "b" },
      { question: "c", example_id: 1 },
      { question: "a", example_id: 1, task: "t" },
      { question: "b" },
      { question: "a", example_id: 1, source: "s" },
      { question: "a", example_id: "1" },
    ];
    const { rollouts, metadata } = await (await shared()).generate(inputs, baseline);
    const groups = column(rollouts, "group_id");
    expect(groups.map((id) => groups.indexOf(id))).toEqual([0, 1, 0, 3, 1, 5, 6]);
    expect(texts(rollouts)).toEqual(column(inputs, "question"));
    expect(column(rollouts, "row")).toEqual([0, 1, 2, 3, 4, 5, 6]);
    expect(metadata).toMatchObject({ num_examples: 5, rollouts_per_example: null });
  });

  test("sources that share example ids stay apart", async () => {
    const inputs = ["A", "B"].flatMap((source) =>
      [0, 1].map((example_id) => ({ question: "q", source, example_id, score: source === "A" })),
    );
    const { metadata } = await (await shared()).generate(inputs, baseline);
    expect(metadata).toMatchObject({
      num_examples: 4,
      avg_reward: 0.5,
      sources: { A: { avg_reward: 1 }, B: { avg_reward: 0 } },
    });
  });

  test("a group shares its seed, and its sampling seed is offset", async () => {
    const [env, model] = [await shared(), await startModel()];
    const options = { ...model.options, numExamples: 1, rolloutsPerExample: 3, stateColumns: ["seed"] };
    const { rollouts } = await env.evaluate({ ...options, samplingArgs: { seed: 10, extra_body: { top_k: 4 } } });
    expect(new Set(rollouts.flatMap((one) => [one.seed, one.state.seed])).size).toBe(1);
    expect(model.requests.map(({ body }) => `${body.seed} ${body.top_k}`).sort()).toEqual(["10 4", "11 4", "12 4"]);
    expect((await env.runRollout({ question: "other", example_id: 0 }, baseline)).seed).toBe(rollouts[0].seed);
    expect((await env.evaluate({ ...options, envSeed: 1 })).rollouts[0].seed).not.toBe(rollouts[0].seed);
  });

  test("two calls for one example each get their own answer", async () => {
    const [env, fast] = [await shared(), gate()];
    const model = await startModel(({ last }) => (last === "slow" ? fast.opened.then(() => last) : last));
    const slow = env.runGroup([{ question: "slow", example_id: 7 }], model.options);
    expect(texts(await env.runGroup([{ question: "fast", example_id: 7 }], model.options))).toEqual(["fast"]);
    fast.open();
    expect(texts(await slow)).toEqual(["slow"]);
  });

  test("a trajectory holds each message and token once, and rebuilds each prompt", async () => {
    const idsOf = (messages: unknown[]) => messages.map((_, at) => at);
    const model = await startModel(({ body: { messages } }) =>
      completion(
        "ok",
        { token_ids: [messages.length], logprobs: { content: [{ logprob: -0.1 }] } },
        { prompt_token_ids: idsOf(messages) },
      ),
    );
    const result = await (await shared({ kind: "multi" })).runRollout(
      { question: "go", turns: 4 },
      { ...model.options, returnTokens: true },
    );
    let context = result.prompt;
    let ids: number[] = [];
    expect(result.trajectory.map((step) => step.messages.length)).toEqual([0, 1, 1, 1]);
    for (const [turn, { kept_messages, messages, reply, tokens }] of result.trajectory.entries()) {
      context = [...context.slice(0, kept_messages), ...messages];
      ids = [...ids.slice(0, tokens?.kept_tokens), ...(tokens?.prompt_ids ?? [])];
      expect([context, ids]).toEqual([model.requests[turn].body.messages, idsOf(context)]);
      context.push(reply);
      ids.push(...(tokens?.completion_ids ?? []));
    }
    const { tokens } = result.trajectory[3];
    expect([tokens?.prompt_ids, tokens?.completion_logprobs]).toEqual([Int32Array.of(6), Float64Array.of(-0.1)]);
    expect(JSON.stringify(tokens)).toBe(
      '{"kept_tokens":6,"prompt_ids":[6],"completion_ids":[7],"completion_logprobs":[-0.1]}',
    );
  });

  test("lone surrogates, __proto__ and dates cross in one way", async () => {
    const [env, model] = [await shared(), await startModel()];
    const info = { ...JSON.parse('{"__proto__":{"a":1}}'), when: new Date(0), gone: undefined };
    for (const client of [model.options.client, new OpenAI({ baseURL: model.baseUrl, apiKey: "x" })]) {
      const result = await env.runRollout({ question: "a\ud800\n\u2028", info }, { client, model: "m" });
      expect(texts([result])).toEqual(["a\ud800\n\u2028"]);
      expect(JSON.stringify(result.info)).toBe('{"__proto__":{"a":1},"when":"1970-01-01T00:00:00.000Z"}');
    }
  });

  test("state columns are converted, or fail their own rollout", async () => {
    const inputs = ["date", "bytes", "map", "bigint", "nan"].map((value) => ({ question: "q", value }));
    const results = await (await shared()).runGroup(inputs, { ...baseline, stateColumns: ["value", "absent"] });
    expect(results[0].state).toEqual({ value: "1970-01-01T00:00:00.000Z", absent: null });
    expect(results.slice(1).map((one) => one.error?.code ?? one.state.value)).toEqual([
      [1, 2],
      "NOT_JSON",
      "NOT_JSON",
      "NOT_JSON",
    ]);
  });

  test("a hook that changes its context changes neither inputs nor records", async () => {
    const inputs = [{ prompt: [user("hi")], info: { vandal: true }, extra: 1 }];
    const before = structuredClone(inputs);
    const { rollouts } = await (await shared()).generate(inputs, { ...baseline, rolloutsPerExample: 2 });
    expect(inputs).toStrictEqual(before);
    expect(texts(rollouts)).toEqual(["hi", "hi"]);
    expect([rollouts[1].prompt, rollouts[1].info]).toEqual([[user("hi")], { vandal: true, extra: 1 }]);
  });

  test("credentials reach neither records nor files", async () => {
    const env = await shared({ apiKey: "secret-arg", url: "db://me:secret-url@db/x" });
    const [model, runDir] = [await startModel(), scratchDir()];
    const client = { baseUrl: `${model.baseUrl}?api_key=secret-query`, apiKey: "secret-key" };
    const throwing = await startModel(({ headers }, response) =>
      send(response, 400, { error: { message: headers.authorization } }),
    );
    const outputs = await env.evaluate({ client, model: "m", numExamples: 1, runDir });
    const failed = await env.runRollout(
      { question: "q" },
      { client: { ...client, baseUrl: throwing.baseUrl }, model: "m" },
    );
    const thrown = await env.runRollout({ question: "q", throwIn: "reward", message: "secret-arg" }, baseline);
    expect(outputs.metadata.env_args).toEqual({ apiKey: "[redacted]", url: "db://[redacted]@db/x" });
    expect([failed.error?.message, thrown.error?.message]).toEqual(
      Array(2).fill(expect.stringContaining("[redacted]")),
    );
    expect(JSON.stringify([outputs, failed, readFileSync(join(runDir, "metadata.json"), "utf8")])).not.toContain(
      "secret-",
    );
  });
});
