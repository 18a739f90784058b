import { z } from "zod";
import { wrapError } from "../../core/errors.js";
import { jsonObjectSchema } from "../../core/json.js";
import { explainIssues } from "../../core/validation.js";
import type { EpisodePlayer } from "./player.js";
import type { HostedSession, Sessions } from "./sessions.js";
import { toolResult } from "./shapes.js";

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
  if (code === "CAPACITY_REACHED") {
    return { jsonrpc: "2.0", id, ...failure("server", message, { code, ...sessions.capacity }) };
  }
  return { jsonrpc: "2.0", id, ...failure(code === "SESSION_LOST" ? "params" : "internal", message, { code }) };
}

/**
 * Answers one JSON-RPC request, and never rejects. `given` is undefined if the request did not parse, and `own` is the
 * session of the socket that it came on, if any.
 */
export async function answerRpc(given: unknown, sessions: Sessions, own?: HostedSession): Promise<object> {
  if (given === undefined) return { jsonrpc: "2.0", id: null, ...failure("parse", "The request is not JSON.") };
  const request = requestSchema.safeParse(given);
  if (!request.success) {
    return {
      jsonrpc: "2.0",
      id: null,
      ...failure("request", explainIssues(requestSchema, given, request.error.issues)),
    };
  }
  const { id = null, method, params } = request.data;
  try {
    return { jsonrpc: "2.0", id, ...(await perform(method, params, sessions, own)) };
  } catch (thrown) {
    return rpcFailure(thrown, sessions, id);
  }
}

async function perform(method: string, params: Params, sessions: Sessions, own?: HostedSession): Promise<Outcome> {
  const { session_id } = params;
  if (method === "openenv/session/create") return { result: { session_id: (own ?? sessions.open()).id } };
  if (method === "openenv/session/close") return closeSession(session_id, sessions, own);
  if (method !== "tools/list" && method !== "tools/call") return failure("method", "There is no such method.");
  const session = own ?? (session_id ? sessions.get(session_id) : undefined);
  const use = (player: EpisodePlayer): Promise<Outcome> => useTools(method, params, player);
  if (session) return use(session.player);
  const idle = sessions.playerWithoutSession();
  const needsEpisode = method === "tools/call" || idle.controls().tools_vary;
  return needsEpisode ? sessions.withTemporarySession(use) : use(idle);
}

function closeSession(session_id: string | undefined, sessions: Sessions, own?: HostedSession): Outcome {
  if (!session_id) return failure("params", "session_id is missing.");
  const session = sessions.get(session_id);
  if (session === own) return failure("request", "A socket's own session ends when the socket closes.");
  session.closesWithSocket = session.onEnded !== undefined;
  if (session.closesWithSocket) return { result: { session_id, closed: false, closing: true } };
  sessions.close(session);
  return { result: { session_id, closed: true } };
}

async function useTools(method: string, { name, arguments: args }: Params, player: EpisodePlayer): Promise<Outcome> {
  player.touch();
  if (!player.controls().tools) return failure("internal", "This environment has no tools.");
  if (method === "tools/list") return { result: { tools: await player.listTools("inputSchema") } };
  if (!name) return failure("params", "name is missing.");
  const reply = await player.callTool(name, args ?? {});
  if (!reply.refusal) return { result: toolResult(reply) };
  return failure(reply.refusal.kind === "execution_error" ? "internal" : "params", reply.refusal.message);
}
