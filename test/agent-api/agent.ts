import { type AgentContext, AgentEnv, loadEnvironment } from "rollpool";
import { expect } from "vitest";
import { type Handler, startModel } from "../support/model-server.js";

export interface Setting {
  policy?: Handler;
  env?: object;
  call?: object;
  limits?: object;
}

type Post = (path: string, body: unknown, init?: RequestInit) => Promise<Response>;
type Agent = AgentContext & { post: Post; options: { baseURL: string; apiKey: string } };

export const user = (content: unknown) => ({ role: "user", content });

/** The smallest request of each dialect, and where to find the text of its answer. */
export const DIALECTS = [
  { path: "/chat/completions", ask: { messages: [user("q")] }, textOf: (body) => body.choices[0].message.content },
  { path: "/messages", ask: { messages: [user("q")] }, textOf: (body) => body.content[0].text },
  { path: "/responses", ask: { input: "q" }, textOf: (body) => body.output[0].content[0].text },
];

/** Plays one rollout in which `run` is the agent. What it throws, such as a failed assertion, is thrown here. */
export async function play<T>(run: (agent: Agent) => Promise<T>, { policy, env, call, limits }: Setting = {}) {
  const model = await startModel(policy);
  let running: Promise<T> | undefined;
  const definition = new AgentEnv({
    ...env,
    rubric: { scored: () => 1 },
    async run(context) {
      const { baseUrl, apiKey } = await context.endpoint();
      const post: Post = (path, body, init) =>
        fetch(baseUrl + path, {
          method: "POST",
          body: typeof body === "string" ? body : JSON.stringify(body),
          ...init,
          headers: { authorization: `Bearer ${apiKey}`, ...init?.headers },
        });
      running = run({ ...context, post, options: { baseURL: baseUrl, apiKey } });
      await running;
    },
  });
  await using environment = await loadEnvironment(definition, undefined, { limits });
  const options = typeof call === "function" ? call(model) : call;
  const result = await environment.runRollout({ question: "q" }, { ...model.options, ...options });
  expect(running).toBeDefined();
  return { value: (await running) as T, result, sent: model.requests.map(({ body }) => body) };
}

/** Sends one request, and gives its answer and what the policy was sent. */
export async function exchange(path: string, request: unknown, setting?: Setting) {
  const { value, result, sent } = await play(async ({ post }) => {
    const response = await post(path, request);
    return { status: response.status, headers: response.headers, body: await response.json() };
  }, setting);
  return { ...value, result, sent };
}

/** A policy that gives these replies in turn. */
export const inTurn =
  (...replies: unknown[]): Handler =>
  () =>
    replies.shift();

export const call = (id: string, name: string, args: string) => ({
  id,
  type: "function",
  function: { name, arguments: args },
});
