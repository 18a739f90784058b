import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import { image, loadEnvironment, ToolEnv } from "rollpool";
import * as v from "valibot";
import { expect, test } from "vitest";
import { z } from "zod";
import { imagePart, png } from "../support/images.js";
import { answersOf, scripted, startScriptedPolicy } from "../support/tools.js";

const withSchema = (inputSchema: object, rest = {}) =>
  new ToolEnv({ tools: { book: { description: "Books.", inputSchema, execute: (args) => args, ...rest } } });

async function play(definition: ToolEnv, ...calls: object[]) {
  const policy = await startScriptedPolicy();
  await using env = await loadEnvironment(definition);
  return await env.runRollout(scripted([calls.map((args) => ["book", args])]), policy.options);
}

const seat = { type: "object", properties: { row: { type: "number" } }, required: ["row"] };
const seats = (items: object) => ({
  type: "object",
  properties: { seats: { type: "array", items } },
  required: ["seats"],
});
const valibot = v.object({ seats: v.array(v.object({ row: v.number() })) });

test.each([
  ["zod", z.object({ seats: z.array(z.object({ row: z.number() })) })],
  ["Valibot", valibot],
  ["Valibot with its converter", toStandardJsonSchema(valibot)],
  ["ArkType", type({ seats: type({ row: "number" }).array() })],
  ["JSON Schema", Object.freeze(seats(seat))],
])("%s is shown as JSON Schema, and the model is told where its arguments are wrong", async (_, schema) => {
  const result = await play(withSchema(schema), { seats: [{ row: 1 }] }, { seats: [{ row: 1 }, { row: "B" }] }, {});
  expect(result.tools?.[0].function.parameters).toEqual(seats(seat));
  expect(answersOf(result)).toEqual([
    '{"seats":[{"row":1}]}',
    expect.stringMatching(/^Error: invalid arguments for "book": seats\[1\]\.row[: ].*number/),
    expect.stringMatching(/^Error: invalid arguments for "book": .*seats/),
  ]);
});

test("a JSON Schema's references, closed objects and older drafts are kept to", async () => {
  const row = { type: "number", minimum: 0, exclusiveMinimum: true };
  const definitions = { seat: { properties: { row }, additionalProperties: false } };
  const schema = {
    $schema: "http://json-schema.org/draft-04/schema#",
    ...seats({ $ref: "#/definitions/seat" }),
    definitions,
  };
  const calls = [{ row: 1 }, { row: 0 }, { café: 1 }, { "\ud83d": 1 }].map((one) => ({ seats: [one] }));
  expect(answersOf(await play(withSchema(schema), ...calls))).toEqual([
    '{"seats":[{"row":1}]}',
    expect.stringContaining("seats[0].row: 0 is less than or equal to"),
    expect.stringContaining("seats[0].café: It is not allowed."),
    expect.stringContaining("not valid Unicode"),
  ]);
});

test("a Standard Schema may be async and change its value, and needs a jsonSchema if it cannot write one", async () => {
  const doubling = { "~standard": { version: 1, vendor: "ours", validate: async ({ row }) => ({ value: 2 * row }) } };
  expect(() => withSchema(doubling)).toThrow(/ours cannot write it as JSON Schema\. Give the tool a jsonSchema/);
  const result = await play(withSchema(doubling, { jsonSchema: seat }), { row: 4 });
  expect(answersOf(result)).toEqual(["8"]);
  expect(result.tools?.[0].function.parameters).toEqual(seat);
});

test.each([
  [{ city: z.string() }, /inputSchema must be a zod 4 schema/],
  [{ type: "dict", properties: {} }, /inputSchema must be/],
  [seats({ type: "float" }), /"float" is not a type/],
  [seats({ $ref: "#/$defs/lost" }), /"#\/\$defs\/lost" is not in it/],
  [seats({ type: "string", pattern: "(" }), /Invalid regular expression/],
  [seats({ enum: "aisle" }), /"enum" must be a list/],
  [seats({ properties: { row: "number" } }), /"number" stands where a schema should/],
  [type("string"), /must take an object/],
])("a schema that cannot work is refused with the environment: %#", (schema, message) => {
  expect(() => withSchema(schema)).toThrow(message);
});

test("OpenAPI's nullable and exclusive bounds mean what they do there", async () => {
  const row = { type: "number", nullable: true, minimum: 0, exclusiveMinimum: true };
  const result = await play(
    withSchema({ type: "object", properties: { row } }),
    { row: null },
    { row: 0.5 },
    { row: 0 },
  );
  expect(answersOf(result)).toEqual(['{"row":null}', '{"row":0.5}', expect.stringContaining("invalid arguments")]);
  expect(result.tools?.[0].function.parameters).toEqual({ type: "object", properties: { row } });
});

test("the images that tools return follow the last answer of their turn", async () => {
  const execute = ({ name }) => ["Here.", image(png(name))];
  const { completion } = await play(withSchema({}, { execute }), { name: "cat" }, { name: "dog" });
  expect(completion.map(({ role }) => role)).toEqual(["assistant", "tool", "tool", "user", "assistant"]);
  expect(completion[1].content).toMatch(/^Here\.\n/);
  expect(completion[3].content).toEqual([
    { type: "text", text: "From the result of tool call call_0_0:" },
    imagePart(png("cat")),
    { type: "text", text: "From the result of tool call call_0_1:" },
    imagePart(png("dog")),
  ]);
});
