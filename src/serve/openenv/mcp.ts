import { z } from "zod";
import { wrapError } from "../../core/errors.js";
import { jsonObjectSchema } from "../../core/json.js";
import { explainIssues } from "../../core/validation.js";
import type { Player } from "./player.js";
import type { Sessions, Slot } from "./sessions.js";
import { listTools, toolResult } from "./shapes.js";

const CODES = { parse: -32700, request: -32600, method: -32601, params: -32602, internal: -32603, server: -32000 };

const requestSchema = z.object({
  jsonrpc: z.literal("2.0"),
  method: z.string(),
  id: z.union([z.string(), z.number()]).nullish(),
  params: z
    .object({ session_id: z.string().optional(), name: z.string().optional(), arguments: jsonObjectSchema.nullish() })
    .default({}),
});
type Params = z.output<typeof requestSchema>["params"];
/** Clients test for the presence of `error`, so a reply has only one of the two. */
type Outcome = { result: object } | { error: { code: number; message: string; data?: object } };

function failure(code: keyof typeof CODES, message: string, data?: object): Outcome {
  return { error: { code: CODES[code], message, data } };
}

export function rpcFailure(thrown: unknown, sessions: Sessions, id: unknown = null): object {
  const { code, message } = wrapError(thrown, "INTERNAL", "The request failed");
  const kind = code === "CAPACITY_REACHED" ? "server" : code === "SESSION_LOST" ? "params" : "internal";
  return { jsonrpc: "2.0", id, ...failure(kind, message, { code, ...(kind === "server" && sessions.capacity) }) };
}

/** Answers one JSON-RPC request, which is undefined if it did not parse. `own` is the session of its socket. Never rejects. */
export async function answerRpc(given: unknown, sessions: Sessions, own?: Slot): Promise<object> {
  if (given === undefined) return { jsonrpc: "2.0", id: null, ...failure("parse", "The request is not JSON.") };
  const request = requestSchema.safeParse(given);
  if (!request.success)
    return {
      jsonrpc: "2.0",
      id: null,
      ...failure("request", explainIssues(requestSchema, given, request.error.issues)),
    };
  const { id = null, method, params } = request.data;
  try {
    return { jsonrpc: "2.0", id, ...(await perform(method, params, sessions, own)) };
  } catch (thrown) {
    return rpcFailure(thrown, sessions, id);
  }
}

async function perform(method: string, params: Params, sessions: Sessions, own?: Slot): Promise<Outcome> {
  const { session_id } = params;
  if (method === "openenv/session/create") return { result: { session_id: (own ?? sessions.open()).id } };
  if (method === "openenv/session/close") {
    if (!session_id) return failure("params", "session_id is missing.");
    const slot = sessions.get(session_id);
    if (slot === own) return failure("request", "A socket's own session ends when the socket closes.");
    slot.closing = slot.onEnded !== undefined;
    if (slot.closing) return { result: { session_id, closed: false, closing: true } };
    sessions.close(slot);
    return { result: { session_id, closed: true } };
  }
  if (method !== "tools/list" && method !== "tools/call") return failure("method", "There is no such method.");
  const slot = own ?? (session_id ? sessions.get(session_id) : undefined);
  const use = (player: Player): Promise<Outcome> => useTools(method, params, player);
  if (slot) return use(slot.player);
  return method === "tools/list" ? use(sessions.spectator()) : sessions.borrow(use);
}

async function useTools(method: string, { name, arguments: args }: Params, player: Player): Promise<Outcome> {
  player.touch();
  if (!player.controls().tools) return failure("internal", "This environment has no tools.");
  if (method === "tools/list") return { result: { tools: listTools(player.controls(), "inputSchema") } };
  if (!name) return failure("params", "name is missing.");
  const reply = await player.callTool(name, args ?? {});
  if (!reply.refusal) return { result: toolResult(reply) };
  return failure(reply.refusal.kind === "execution_error" ? "internal" : "params", reply.refusal.message);
}
