// Runs that hold what is awkward to write as ATIF, exported by the command.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AgentEnv, loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect } from "vitest";
import { runCli } from "../support/cli.js";
import { completion, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

export const IMAGE = Buffer.from("the bytes of an image");
export const PDF = { type: "file", file: { file_data: "data:application/pdf;base64,AAAA" } };

const user = (content) => ({ role: "user", content });
const image = (url: string) => ({ type: "image_url", image_url: { url } });
const call = (id: string, args: string) => ({ id, type: "function", function: { name: "look", arguments: args } });
const SYSTEM = { role: "system", content: "You are the main agent." };

const LOOPS = {
  async tools(ask) {
    const history = [user("use tools")];
    const reply = await ask(history);
    const inline = image(`data:image/png;base64,${IMAGE.toString("base64")}`);
    const parts = [inline, image("https://images.invalid/a.JPG?size=2"), image("../../secret.png"), PDF];
    await ask([
      ...history,
      { ...reply, provider_specific_fields: {} },
      { role: "tool", tool_call_id: "a", content: "half \ud83d, and the text \\ud83d" },
      { role: "tool", tool_call_id: "b", content: [inline] },
      { role: "tool", tool_call_id: "unknown", content: "stray" },
      user(parts),
    ]);
    return "The final answer.";
  },
  async branches(ask) {
    await ask([user("title")]);
    const history = [SYSTEM, user("task")];
    history.push(await ask(history), user("more"));
    await ask([{ role: "system", content: "You are a subagent." }, user("part")]);
    await ask(history);
    await ask([SYSTEM, user("task"), user("summary")]);
  },
  async fails(ask) {
    await ask([user("task")]);
    throw new Error("agent bug");
  },
  silent: () => undefined,
};

async function exported(run: string, ...flags: string[]) {
  const folder = join(run, "..", "atif");
  const command = ["export", run, "--format", "atif", "-o", folder, ...flags];
  expect(await runCli(command)).toMatchObject({ status: 0 });
  return { folder, command, read: (path: string) => JSON.parse(readFileSync(join(folder, path), "utf8")) };
}

/** The rows are the keys of `LOOPS`, in order. */
export async function exportAgentRun() {
  const model = await startModel(({ last, body }) => {
    const tool_calls = [call("a", '{"path": "x"}'), call("b", '{"path": '), call("c", "[1]")];
    const message = last === "use tools" ? { content: null, reasoning_content: "Hm.", tool_calls } : `Re: ${last}`;
    const [prompt_token_ids, token_ids] = body.messages.length === 1 ? [[1], [2]] : [[1, 2, 3], [4]];
    return completion(message, { token_ids, logprobs: { content: [{ logprob: -1 }] } }, { prompt_token_ids });
  });
  const definition = new AgentEnv({
    dataset: Object.keys(LOOPS).map((loop) => ({ question: "q", example_id: `../${loop}`, info: { loop } })),
    run: ({ client, info }) =>
      LOOPS[String(info.loop)](async (messages) => {
        const tools = [{ type: "function", function: { name: "look" } }];
        return (await client.chat.completions.create({ messages, tools })).choices[0].message;
      }),
    rubric: { done: () => 1 },
  });
  const env = await loadEnvironment(definition);
  const runDir = join(scratchDir(), "run");
  await env.evaluate({ ...model.options, runDir, returnTokens: true, price: { input: 1000, output: 2000 } });
  await env.close();
  return exported(runDir);
}

/** The first row fails before it has a prompt to send, and the second is answered by the baseline. */
export async function exportPlainRun(...flags: string[]) {
  const definition = new SingleTurnEnv({
    dataset: [{ question: "fail" }, { question: "pass" }],
    setup: ({ prompt }) => {
      if (prompt.at(-1)?.content === "fail") throw new Error("no set-up");
    },
    baseline: () => "answer",
    rubric: { done: () => 1 },
  });
  const env = await loadEnvironment(definition);
  const runDir = join(scratchDir(), "run");
  await env.evaluate({ model: "baseline", runDir });
  await env.close();
  return exported(runDir, ...flags);
}
