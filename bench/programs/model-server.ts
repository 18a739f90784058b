// The stand-in model. It runs in a process of its own, and answers from replies that it has rendered beforehand.
import { createServer } from "node:http";
import type { Script } from "../harness/job.js";
import { readJsonl } from "../harness/jsonl.js";
import type { Sample, ServerMessage } from "../harness/server.js";

const { script, marks }: { script: Script; marks: number[] } = JSON.parse(process.argv[2] ?? "");
const tell = (message: ServerMessage): unknown => process.send?.(message);
const now = (): number => performance.timeOrigin + performance.now();

const ids = (count: number): number[] => Array.from({ length: count }, (_, at) => 1000 + ((at * 7919) % 150_000));
const completionIds = ids(script.tokens ?? 0);
const logprobs = completionIds.map((id) => ({
  token: `token_id:${id}`,
  logprob: -((id % 997) / 331.7),
  bytes: null,
  top_logprobs: [],
}));
const tokenFields = script.tokens
  ? `,"token_ids":${JSON.stringify(completionIds)},"logprobs":${JSON.stringify({ content: logprobs })}`
  : "";

/** With tokens, each turn's prompt is the last one, its completion, and twenty more. */
function render(message: object, turn: number): Buffer {
  const finish = "tool_calls" in message ? "tool_calls" : "stop";
  const promptIds = script.tokens
    ? [...ids(80), ...Array.from({ length: turn }, () => [...completionIds, ...ids(20)]).flat()]
    : undefined;
  const usage = { prompt_tokens: 80, completion_tokens: 100, total_tokens: 180 };
  const head = JSON.stringify({
    id: "chatcmpl-1",
    object: "chat.completion",
    created: 1,
    model: "stand-in",
    usage,
    prompt_token_ids: promptIds,
  });
  const choice = JSON.stringify({ index: 0, message: { role: "assistant", ...message }, finish_reason: finish });
  return Buffer.from(`${head.slice(0, -1)},"choices":[${choice.slice(0, -1)}${tokenFields}}]}`);
}

const solutions = new Map<string, string>();
for await (const row of readJsonl<{ question: string; solution: string }>(script.solutions))
  solutions.set(row.question, row.solution);
const rendered = new Map<string | number, Buffer>();
let straggler = script.stragglerMs ? [...solutions.keys()][0] : undefined;

function replyTo(question: string, turn: number): Buffer | undefined {
  const key = script.turns ? turn : question;
  const known = rendered.get(key);
  if (known) return known;
  const call = { id: `call_${turn}`, type: "function", function: { name: "add", arguments: '{"amount":1}' } };
  const content = script.turns ? "done" : solutions.get(question);
  if (content === undefined) return undefined;
  const reply = render(turn + 1 < (script.turns ?? 0) ? { content: null, tool_calls: [call] } : { content }, turn);
  rendered.set(key, reply);
  return reply;
}

/** The same reply as one event, for the peer that always streams. */
function asEvents(reply: Buffer): Buffer {
  const chunk = reply
    .toString()
    .replace('"chat.completion"', '"chat.completion.chunk"')
    .replace('"message":', '"delta":');
  return Buffer.from(`data: ${chunk}\n\ndata: [DONE]\n\n`);
}

const state: Sample = { at: now(), received: 0, answered: 0, busyMs: 0 };
let inFlight = 0;
function advance(change: number): void {
  const at = now();
  state.busyMs += inFlight * (at - state.at);
  state.at = at;
  inFlight += change;
}

function delayFactor(): number {
  if (!script.longTail) return script.jitter ? 0.5 + Math.random() : 1;
  // The Box-Muller transform gives a standard normal number.
  const normal = Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
  return Math.min(Math.exp(normal), 20);
}

type Content = string | { text: string }[];
const server = createServer({ keepAliveTimeout: 120_000, requestTimeout: 0 }, (request, response) => {
  const chunks: Buffer[] = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    const { messages = [], stream }: { messages?: { role: string; content: Content }[]; stream?: boolean } = JSON.parse(
      Buffer.concat(chunks).toString() || "{}",
    );
    const asked = messages.find(({ role }) => role === "user")?.content ?? "";
    const question = typeof asked === "string" ? asked : asked.map(({ text }) => text).join("");
    const reply = replyTo(question, messages.filter(({ role }) => role === "assistant").length);
    if (!reply)
      return void response.writeHead(400).end('{"error":{"message":"No reply is scripted for this request."}}');
    if (inFlight >= (script.capacity ?? Number.POSITIVE_INFINITY))
      return void response.writeHead(429).end('{"error":{"message":"Too many requests."}}');
    advance(1);
    if (marks.includes(++state.received)) tell({ mark: state });
    const answer = (): void => {
      advance(-1);
      state.answered++;
      const [type, body] = stream ? ["text/event-stream", asEvents(reply)] : ["application/json", reply];
      response.writeHead(200, ["content-type", type, "content-length", String(body.length)]).end(body);
    };
    let delayMs = (script.delayMs ?? 0) * delayFactor();
    if (question === straggler) [delayMs, straggler] = [script.stragglerMs ?? 0, undefined];
    if (delayMs > 0) setTimeout(answer, Math.round(delayMs));
    else answer();
  });
});

server.listen({ host: "127.0.0.1", port: 0, backlog: 16_384 }, () => {
  const address = server.address();
  if (typeof address === "object" && address) tell({ port: address.port });
});
process.on("message", () => tell({ received: state.received }));
process.on("disconnect", () => process.exit());
