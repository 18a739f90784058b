import { RollpoolError, wrapError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { Host } from "../core/host.js";
import { parseBounded } from "../http/json.js";
import { answerRpc, rpcFailure } from "./mcp.js";
import type { SocketFormat } from "./session-socket.js";
import type { HostedSession, Sessions } from "./sessions.js";

/** These codes reach the client unchanged. Any other is sent as the `cause` of a general code, such as `EXECUTION_ERROR`. */
const KEPT_CODES = new Set([
  "CAPACITY_REACHED",
  "SESSION_LOST",
  "SESSION_ERROR",
  "LIMIT_EXCEEDED",
  "INVALID_JSON",
  "UNKNOWN_TYPE",
]);

export function validationErrors(message: string): object[] {
  return [{ type: "value_error", loc: [], msg: message, input: null }];
}

/** The format of `/ws`: OpenEnv's reset, step, state, mcp and close, and `score`, which rollpool adds. */
export function stepFormat(host: Host, sessions: Sessions): SocketFormat {
  const errorFrame = (thrown: unknown, generalCode: string): object => {
    const { code, message } = wrapError(thrown, "INTERNAL", "The request failed");
    host.countRefusal(code);
    if (code === "INVALID_INPUT") {
      return { type: "error", data: { message, code: "VALIDATION_ERROR", errors: validationErrors(message) } };
    }
    const capacity = code === "CAPACITY_REACHED" && sessions.capacity;
    return {
      type: "error",
      data: { message, code: KEPT_CODES.has(code) ? code : generalCode, cause: code, ...capacity },
    };
  };
  const perform = async (text: string, session: HostedSession): Promise<object | undefined> => {
    const frame = parseBounded(text, host.pool.limits);
    if (frame === undefined) throw new RollpoolError("INVALID_JSON", "The frame is not JSON.");
    const { type, data, ...others } = isObject(frame) ? frame : {};
    const [unknownKey] = Object.keys(others);
    if (unknownKey !== undefined && type !== undefined) {
      throw new RollpoolError("INVALID_INPUT", 'A frame has only "type" and "data".');
    }
    if (type === "step") return { type: "observation", data: await session.player.step(data) };
    if (type === "reset") return { type: "observation", data: await session.player.reset(data) };
    if (type === "score") return { type: "observation", data: await session.player.score(data) };
    if (type === "state") return { type, data: await session.player.state() };
    if (type === "mcp") return { type, data: await answerRpc(data ?? {}, sessions, session) };
    if (type === "close") return undefined;
    throw new RollpoolError("UNKNOWN_TYPE", "A frame's type is reset, step, state, score, mcp or close.");
  };
  return {
    answer: (text, session) => perform(text, session).catch((thrown) => errorFrame(thrown, "EXECUTION_ERROR")),
    refusal: (thrown) => errorFrame(thrown, "SESSION_ERROR"),
  };
}

/** The format of `/mcp`, which is bare JSON-RPC. */
export function mcpFormat(host: Host, sessions: Sessions): SocketFormat {
  const refusal = (thrown: unknown): object => rpcFailure(thrown, sessions);
  const perform = async (text: string, session: HostedSession): Promise<object> =>
    answerRpc(parseBounded(text, host.pool.limits), sessions, session);
  return { answer: (text, session) => perform(text, session).catch(refusal), refusal };
}
