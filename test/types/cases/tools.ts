import { type } from "arktype";
import { callMcpTool, image, type JsonObject, type Tool, ToolEnv, tool } from "rollpool";
import * as v from "valibot";
import { z } from "zod";
import { exactly } from "./exactly.js";

const description = "Does something.";
const dataset = [{ question: "How many?", names: ["a"], level: 1 }];
const setup = () => ({ count: 1 });

export const apart = tool({
  description,
  inputSchema: v.object({ a: v.number() }),
  execute: ({ a }) => exactly<number>()(a),
});
export const bare = tool({ description, execute: () => image("cat.png") });

export function runTool<T extends z.ZodType>(one: Tool<T>, args: z.output<T>, context: Parameters<Tool["execute"]>[1]) {
  return one.execute(args, context);
}

export const everySchema = new ToolEnv({
  dataset,
  setup,
  tools: {
    apart,
    bare,
    zod: { description, inputSchema: z.object({ a: z.number() }), execute: ({ a }) => exactly<number>()(a) },
    valibot: { description, inputSchema: v.object({ a: v.string() }), execute: ({ a }) => exactly<string>()(a) },
    arktype: { description, inputSchema: type({ a: "number" }), execute: ({ a }) => exactly<number>()(a) },
    json: { description, inputSchema: { type: "object" }, execute: (args) => exactly<JsonObject>()(args) },
  },
  mcpServers: ({ info }) => ({ shop: { command: "shop", args: info.names } }),
  respond: ({ state, stop }) => (exactly<number>()(state.count) ? stop() : "Go on."),
  rubric: { total: async (context) => Number(await callMcpTool(context, "shop", "total")) },
});

export const byRow = new ToolEnv({
  dataset,
  setup,
  tools: ({ info }) => ({
    typed: tool({ description, inputSchema: z.object({ a: z.number() }), execute: ({ a }) => exactly<number>()(a) }),
    json: { description, inputSchema: { type: "object" }, execute: (_, { state }) => exactly<number>()(state.count) },
    ...(info.level > 1 && { apart }),
    ...Object.fromEntries(info.names.map((name) => [name, bare])),
  }),
});

export const onlyServers = new ToolEnv({ mcpServers: { search: { url: "http://127.0.0.1:3000/mcp" } } });
