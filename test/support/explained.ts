import { completion, type Handler, startModel } from "./model-server.js";
import { fixture } from "./scratch.js";

export const EXPLAINED = fixture("conformance/explained.mjs");
export const REASONING = "It answered all that was asked.\nVERDICT: yes";

const entry = (token: string, logprob: number) => ({ token, logprob, top_logprobs: [{ token: "x", logprob: -4 }] });

/** One server that plays the fixture's policy, user and judge. */
export async function startCast(judge: Handler = () => REASONING) {
  const server = await startModel((request, response) => {
    const { model, logprobs } = request.body;
    if (model === "grader") return judge(request, response);
    if (model === "customer") return "And then?";
    const tokens = { logprobs: { content: [entry("Su", -0.5), entry("re.", -0.25)] }, token_ids: [1, 2] };
    return completion("Sure.", logprobs ? tokens : {}, { prompt_token_ids: [0] });
  });
  const { client } = server.options;
  const models = { user: { client, model: "customer" }, judge: { client, model: "grader" } };
  return { ...server, options: { client, model: "policy-model", models, maxModelRetries: 0 } };
}
