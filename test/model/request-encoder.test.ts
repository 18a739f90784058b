import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Abort } from "../../dist/src/core/abort.js";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { chatApi } from "../../dist/src/model/chat-api.js";
import { Connections } from "../../dist/src/model/connections.js";
import { RequestEncoder } from "../../dist/src/model/request-encoder.js";
import { httpTransport, relayTransport } from "../../dist/src/model/transports.js";
import { completion, send, startModel } from "../support/model-server.js";

const text = fc.oneof(
  fc.constantFrom("", "a", "b", '"messages":[]', "\ud800", "é😀\n"),
  fc.string({ unit: "binary", maxLength: 300, size: "max" }),
);
const value = fc.oneof(
  text,
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(undefined, Number.NaN, 0, -0),
  fc.nat().map((time) => new Date(time)),
  text.map((json) => ({ toJSON: () => json })),
);
const key = fc.constantFrom("role", "content", "tool_calls", "0", "messages");
const message = fc.dictionary(key, value, { maxKeys: 3, noNullPrototype: true });
const settings = fc.dictionary(fc.constantFrom("model", "tools", "seed", "7"), value, { noNullPrototype: true });
const at = fc.nat(20);

/** What a rollout, a hook, compaction, a repair or an agent may do to a request before it is sent again. */
const change = fc.oneof(
  { weight: 5, arbitrary: fc.array(message, { maxLength: 4 }).map((added) => (r) => r.messages.push(...added)) },
  fc.tuple(at, message).map(
    ([index, other]) =>
      (r) =>
        r.messages.splice(index % 6, 1, other),
  ),
  fc.tuple(at, at).map(
    ([index, count]) =>
      (r) =>
        r.messages.splice(index % 6, count),
  ),
  fc.tuple(at, key, value).map(
    ([index, name, next]) =>
      (r) =>
        Object.assign(pick(r, index), { [name]: next }),
  ),
  fc.tuple(at, key).map(
    ([index, name]) =>
      (r) =>
        delete pick(r, index)[name],
  ),
  fc.tuple(at, key).map(
    ([index, name]) =>
      (r) =>
        moveToEnd(pick(r, index), name),
  ),
  at.map((index) => (r) => Object.values(pick(r, index)).forEach(changeInside)),
  fc.constant((r) => Object.assign(r, { messages: r.messages.map((one) => ({ ...one })) })),
  fc.constant((r) => moveToEnd(r, "messages")),
  settings.map((more) => (r) => Object.assign(r, more)),
);
const turns = fc.array(fc.record({ change, isAnswered: fc.nat(4).map(Boolean) }), { maxLength: 30, size: "max" });

function pick({ messages }, index: number) {
  return messages[index % messages.length] ?? {};
}

function moveToEnd(object: object, name: string) {
  const moved = object[name];
  delete object[name];
  object[name] = moved;
}

function changeInside(part: unknown) {
  if (part instanceof Date) part.setTime(part.getTime() + 1);
  else if (Array.isArray(part)) part.push(1);
  else if (typeof part === "object" && part !== null) Object.assign(part, { nested: !Reflect.get(part, "nested") });
}

test("a request's bytes are those of JSON.stringify, however it changes, and stay so until they are released", () => {
  fc.assert(
    fc.property(turns, (all) => {
      const encoder = new RequestEncoder();
      const request = { model: "m", messages: [] };
      const unanswered: [Buffer, string][] = [];
      for (const { change, isAnswered } of all) {
        change(request);
        const bytes = encoder.encode(request);
        expect(bytes.toString()).toBe(JSON.stringify(request));
        if (isAnswered) encoder.release(bytes);
        else unanswered.push([bytes, JSON.stringify(request)]);
        // A late answer to an earlier request must not free the latest.
        if (unanswered.length > 2) encoder.release(unanswered.splice(0, 1)[0][0]);
      }
      for (const [bytes, json] of unanswered) expect(bytes.toString()).toBe(json);
    }),
    { numRuns: 300 },
  );
});

test("a server and a relayed client get each request as it was, through refusals and calls made at once", async () => {
  const received: string[] = [];
  const answer = (json: string) => (received.push(json) % 5 === 0 ? 503 : 200);
  const model = await startModel(({ body }, response) => send(response, answer(JSON.stringify(body)), completion("")));
  const limits = limitsSchema.parse({});
  const connections = new Connections(limits);
  onTestFinished(() => connections.close());
  const route = { provider: "chat", base_url: model.baseUrl, api_key: null, headers: {} };
  const callModel = async ({ request }) => ({ kind: "reply", status: answer(request), headers: {}, body: "{}" });

  for (const transport of [httpTransport(route, connections), relayTransport({}, { callModel }, limits)]) {
    const ask = chatApi(transport);
    const property = fc.asyncProperty(turns, async (all) => {
      const context = { abort: new Abort(), owner: {} };
      const request = { model: "m", messages: [{}, {}, {}, {}] };
      const sent: string[] = [];
      const calls: Promise<unknown>[] = [];
      for (const { change, isAnswered } of all) {
        change(request);
        sent.push(JSON.stringify(request));
        calls.push(ask(request, context));
        if (isAnswered) await calls.at(-1);
      }
      await Promise.all(calls);
      expect(received.splice(0).sort()).toEqual(sent.sort());
    });
    await fc.assert(property, { numRuns: 15 });
  }
});

test("a conversation that grows has each message encoded once, although an agent copies it every turn", () => {
  const encoder = new RequestEncoder();
  const stringify = vi.spyOn(JSON, "stringify");
  onTestFinished(() => stringify.mockRestore());
  const messages: object[] = [];
  for (let turn = 0; turn < 10; turn++) {
    messages.push({ role: "user", content: [{ type: "text", text: `Turn ${turn}` }] });
    encoder.release(encoder.encode({ model: "m", messages: structuredClone(messages), max_tokens: 100 - turn }));
  }
  expect(stringify.mock.calls.map(([encoded]) => encoded).filter((encoded) => encoded.role)).toEqual(messages);
});
