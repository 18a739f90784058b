import { completion, type Received } from "../support/model-server.js";

interface Chat {
  role: string;
  content: unknown;
  reasoning_content?: string;
  tool_calls?: { function: { arguments: string } }[];
}

const idsOf = (text: string) => Array.from(text, (character) => character.codePointAt(0) ?? 0);

function bodyOf({ content, reasoning_content, tool_calls }: Chat, keepsThinking: boolean) {
  return `${keepsThinking ? (reasoning_content ?? "") : ""}${tool_calls?.[0]?.function.arguments ?? content};`;
}

/**
 * Answers as vLLM does with `return_token_ids`, with a token for each character. The first user message is
 * "STYLE ANSWER CALLS". The style `rewriting` has a template that drops the thinking of earlier turns.
 */
export function withTokens({ body }: Received) {
  const messages: Chat[] = body.messages;
  const [style, answer, calls = 0] = String(messages.find(({ role }) => role === "user")?.content).split(" ");
  const turn = messages.filter(({ role }) => role === "assistant").length;
  const call = { id: `call_${turn}`, type: "function", function: { name: "add", arguments: `{"to":${turn}}` } };
  const move = turn < Number(calls) ? { content: null, tool_calls: [call] } : { content: answer };
  const reply = { role: "assistant", reasoning_content: `hm${turn}`, ...move };
  const history = messages.map((message) => `${message.role[0]}:${bodyOf(message, style !== "rewriting")}`);
  const prompt_token_ids = idsOf(`${history.join("")}a:`);
  const token_ids = idsOf(bodyOf(reply, true));
  const logprobs = { content: token_ids.map((id, at) => ({ token: "t", logprob: -(id + at + turn) / 997 })) };
  const usage = { prompt_tokens: prompt_token_ids.length, completion_tokens: token_ids.length };
  const finish_reason = "tool_calls" in reply ? "tool_calls" : "stop";
  return completion(reply, { token_ids, logprobs, finish_reason }, { prompt_token_ids, usage });
}
