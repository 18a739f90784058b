// A streamed reply equals the same reply unstreamed, however the server cuts it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { readOutcome } from "../../dist/src/model/outcome.js";
import { readTokens } from "../../dist/src/model/reply.js";
import { delta } from "./clients.js";

function read(body: string, headers = {}) {
  const outcome = readOutcome({ kind: "reply", status: 200, headers, body }, { messages: [] });
  if (outcome.kind !== "reply") throw new Error(`It is no reply: ${outcome.detail}`);
  return outcome.reply;
}

function readStream(chunks: object[]) {
  const events = chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`);
  return read(`${events.join("")}data: [DONE]\n\n`, { "content-type": "text/event-stream" });
}

const optional = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const text = fc.string({ unit: fc.oneof(fc.constantFrom("a", "\n", '"', "}", "😀"), fc.string()), minLength: 1 });
const someText = text.filter((given) => given !== "");
const signature = fc.base64String({ minLength: 4 });

const toolCall = fc.record({
  name: fc.constantFrom("add", "search"),
  arguments: fc
    .dictionary(fc.string(), fc.oneof(text, fc.integer(), fc.constant({})))
    .map((args) => JSON.stringify(args)),
  signature: optional(signature),
});

const reasoningBlock = fc.oneof(
  fc.record({ type: fc.constant("reasoning.text"), text: someText, signature }),
  fc.record({ type: fc.constant("reasoning.summary"), summary: someText }),
  fc.record({ type: fc.constant("reasoning.encrypted"), data: signature }),
);

const replies = fc.record({
  content: optional(someText),
  refusal: optional(someText),
  reasoning: optional(text),
  reasoning_content: optional(text),
  blocks: fc.array(reasoningBlock, { maxLength: 4 }),
  calls: fc.array(toolCall, { maxLength: 4 }),
  tokenIds: fc.array(fc.nat(), { minLength: 1 }),
  finishReason: fc.constantFrom("stop", "length", "tool_calls", "content_filter"),
});

/** The ways in which servers differ. */
const servers = fc.record({
  opening: fc.constantFrom({ role: "assistant" }, { role: "assistant", content: "" }, { content: null }),
  callIndexes: fc.constantFrom("counted", "all 0", "none"),
  callIds: fc.constantFrom("in the first piece", "in every piece", "new in every piece", "none"),
  repeatsNames: fc.boolean(),
  signsCallsLast: fc.boolean(),
  blockIndexes: fc.constantFrom("counted", "all 0", "none"),
  closesWithStop: fc.boolean(),
});

type Reply = typeof replies extends fc.Arbitrary<infer T> ? T : never;
type Server = typeof servers extends fc.Arbitrary<infer T> ? T : never;
/** Returns a whole number from 0 to `most`. */
type Choose = (most: number) => number;

const USAGE = { prompt_tokens: 3, completion_tokens: 4, total_tokens: 7 };
const TEXT_FIELDS = ["refusal", "reasoning", "reasoning_content"] as const;

const indexOf = (numbering: string, at: number) => ({ counted: at, "all 0": 0 })[numbering];
const idOf = (server: Server, at: number) => (server.callIds === "none" ? "" : `id${at}`);
const signed = (thought_signature?: string) => thought_signature && { google: { thought_signature } };
const logprobsOf = (ids: number[]) => ({ content: ids.map((id) => ({ logprob: -1 - id })) });

function unstreamed(reply: Reply, server: Server) {
  const message = {
    role: "assistant",
    content: reply.content ?? (reply.calls.length > 0 ? null : ""),
    ...Object.fromEntries(TEXT_FIELDS.map((field) => [field, reply[field]])),
    reasoning_details:
      reply.blocks.length > 0
        ? reply.blocks.map((block, at) => ({ ...block, index: indexOf(server.blockIndexes, at) }))
        : undefined,
    tool_calls: reply.calls.map((call, at) => ({
      id: idOf(server, at),
      type: "function",
      function: { name: call.name, arguments: call.arguments },
      extra_content: signed(call.signature),
    })),
  };
  const tokens = { token_ids: reply.tokenIds, logprobs: logprobsOf(reply.tokenIds) };
  return { choices: [{ message, finish_reason: reply.finishReason, ...tokens }], usage: USAGE, prompt_token_ids: [1] };
}

/** Cuts a text or a list into one or more pieces, which may be empty. A cut may split a surrogate pair. */
function cut<T extends string | unknown[]>(whole: T, choose: Choose): T[] {
  const cuts = Array.from({ length: choose(3) }, () => choose(whole.length)).sort((a, b) => a - b);
  return [0, ...cuts].map((start, at) => whole.slice(start, cuts[at]) as T);
}

/** Mixes several lists into one, and keeps the order within each. */
function interleave<T>(lists: T[][], choose: Choose): T[] {
  const mixed: T[] = [];
  for (let left = lists.filter(isNotEmpty); left.length > 0; left = left.filter(isNotEmpty)) {
    mixed.push(...left[choose(left.length - 1)].splice(0, 1));
  }
  return mixed;
}

const isNotEmpty = (list: unknown[]) => list.length > 0;

function callPieces(reply: Reply, server: Server, choose: Choose) {
  // Nothing could tell a new id with the tool's name from a new call.
  const repeatsNames = server.repeatsNames && server.callIds !== "new in every piece";
  const byCall = reply.calls.map((call, at) => {
    const index = indexOf(server.callIndexes, at);
    const laterId = (piece: number) =>
      ({ "in every piece": idOf(server, at), "new in every piece": `id${at}-${piece}` })[server.callIds];
    // With no id or index of its own, a call that opens with no arguments cannot be told from a repeated name.
    const isAnonymous = server.callIds === "none" && server.callIndexes !== "counted";
    const texts = cut(call.arguments, choose).filter((args) => args !== "" || !isAnonymous);
    const pieces: object[] = texts.map((args, piece) => ({
      index,
      id: piece === 0 ? idOf(server, at) : laterId(piece),
      function: { name: piece === 0 || repeatsNames ? call.name : undefined, arguments: args },
      extra_content: piece === 0 && !server.signsCallsLast ? signed(call.signature) : undefined,
    }));
    if (server.signsCallsLast && call.signature) pieces.push({ index, extra_content: signed(call.signature) });
    return pieces;
  });
  return server.callIndexes === "counted" ? interleave(byCall, choose) : byCall.flat();
}

function blockFragments(reply: Reply, server: Server, choose: Choose) {
  return reply.blocks.flatMap((block, at): object[] => {
    const shared = { type: block.type, index: indexOf(server.blockIndexes, at) };
    if ("data" in block) return [{ ...shared, ...block }];
    if ("summary" in block) return cut(block.summary, choose).map((summary) => ({ ...shared, summary }));
    const fragments = cut(block.text, choose).map((piece) => ({ ...shared, text: piece, signature: null }));
    return [...fragments, { ...shared, signature: block.signature }];
  });
}

function streamed(reply: Reply, server: Server, choose: Choose) {
  const asPartsOrText = (piece: string) => (choose(1) === 0 ? piece : [{ type: "text", text: piece }]);
  const piecesOf = (whole: string | undefined) => (whole === undefined ? [] : cut(whole, choose));
  const fields = [
    piecesOf(reply.content ?? (reply.calls.length > 0 ? undefined : "")).map((piece) =>
      delta({ content: asPartsOrText(piece) }),
    ),
    ...TEXT_FIELDS.map((field) => piecesOf(reply[field]).map((piece) => delta({ [field]: piece }))),
    cut(blockFragments(reply, server, choose), choose).map((reasoning_details) => delta({ reasoning_details })),
    cut(callPieces(reply, server, choose), choose).map((tool_calls) => delta({ tool_calls })),
    cut(reply.tokenIds, choose).map((token_ids) => delta({}, { token_ids, logprobs: logprobsOf(token_ids) })),
  ];
  return [
    { ...delta(server.opening), prompt_token_ids: [1] },
    ...interleave(fields, choose),
    delta({}, { finish_reason: reply.finishReason }),
    { ...(server.closesWithStop ? delta({}, { finish_reason: "stop" }) : { choices: [] }), usage: USAGE },
  ];
}

/** A server that numbers no blocks has no way to send two summaries in a row as two. */
function canBeStreamed({ blocks }: Reply, server: Server) {
  const followsSummary = (at: number) => "summary" in blocks[at] && at > 0 && "summary" in blocks[at - 1];
  return server.blockIndexes === "counted" || !blocks.some((_, at) => followsSummary(at));
}

test("a streamed reply equals the same reply unstreamed", () => {
  const property = fc.property(replies, servers, fc.gen(), (reply, server, generate) => {
    fc.pre(canBeStreamed(reply, server));
    const expected = read(JSON.stringify(unstreamed(reply, server)));
    const joined = readStream(streamed(reply, server, (most) => generate(fc.nat, most)));
    expect(joined.message).toEqual(expected.message);
    expect(joined.finishReason).toBe(expected.finishReason);
    expect(joined.usage).toEqual(expected.usage);
    expect(readTokens(joined)).toEqual(readTokens(expected));
  });
  fc.assert(property, { numRuns: 300 });
});

const callsOf = (...pieces: object[]) =>
  readStream(pieces.map((piece) => delta({ tool_calls: [piece] }))).message.tool_calls?.map((call) => call.function);

test("calls that share an index are told apart by their ids, even when their pieces alternate", () => {
  const piece = (id: string, name: string | undefined, args: string) => ({
    index: 0,
    id,
    function: { name, arguments: args },
  });
  expect(
    callsOf(piece("a", "add", '{"a"'), piece("b", "sub", '{"b"'), piece("a", undefined, ":1}"), piece("b", "", ":2}")),
  ).toEqual([
    { name: "add", arguments: '{"a":1}' },
    { name: "sub", arguments: '{"b":2}' },
  ]);
});

test("a name may come in pieces, and arguments as an object", () => {
  expect(
    callsOf(
      { index: 0, id: "a", function: { name: "sea", arguments: "" } },
      { index: 0, function: { name: "rch", arguments: { q: 1 } } },
      { index: 0, function: { arguments: "" } },
    ),
  ).toEqual([{ name: "search", arguments: '{"q":1}' }]);
});

test("signed blocks with no text stay apart", () => {
  const blocks = ["one", "two"].map((signature) => ({ type: "reasoning.text", text: "", signature, index: 0 }));
  const chunks = blocks.map((block) => delta({ content: "a", reasoning_details: [block] }));
  expect(readStream(chunks).message.reasoning_details).toEqual(blocks);
});
