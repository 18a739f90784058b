import { RollpoolError, wrapError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { Host } from "../core/host.js";
import { parseBounded } from "../http/json.js";
import { answerRpc, rpcFailure } from "./mcp.js";
import type { Dialect } from "./session-socket.js";
import type { Sessions, Slot } from "./sessions.js";

/** Ours that OpenEnv has no name for pass as they are. Any other is an `EXECUTION_ERROR`. */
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

/** `/ws`: reset, step, state, mcp and close; and `score`, which is ours. */
export function stepDialect(host: Host, sessions: Sessions): Dialect {
  const errorFrame = (thrown: unknown, otherwise: string): object => {
    const { code, message } = wrapError(thrown, "INTERNAL", "The request failed");
    host.countRefusal(code);
    if (code === "INVALID_INPUT")
      return { type: "error", data: { message, code: "VALIDATION_ERROR", errors: validationErrors(message) } };
    const more = code === "CAPACITY_REACHED" && sessions.capacity;
    return { type: "error", data: { message, code: KEPT_CODES.has(code) ? code : otherwise, cause: code, ...more } };
  };
  const perform = async (text: string, slot: Slot): Promise<object | undefined> => {
    const frame = parseBounded(text, host.pool.limits);
    if (frame === undefined) throw new RollpoolError("INVALID_JSON", "The frame is not JSON.");
    const { type, data, ...others } = isObject(frame) ? frame : {};
    const [stray] = Object.keys(others);
    if (stray !== undefined && type !== undefined)
      throw new RollpoolError("INVALID_INPUT", 'A frame has only "type" and "data".');
    if (type === "step") return { type: "observation", data: await slot.player.step(data) };
    if (type === "reset") return { type: "observation", data: await slot.player.reset(data) };
    if (type === "score") return { type: "observation", data: await slot.player.score(data) };
    if (type === "state") return { type, data: await slot.player.state() };
    if (type === "mcp") return { type, data: await answerRpc(data ?? {}, sessions, slot) };
    if (type === "close") return undefined;
    throw new RollpoolError("UNKNOWN_TYPE", "A frame's type is reset, step, state, score, mcp or close.");
  };
  return {
    answer: (text, slot) => perform(text, slot).catch((thrown) => errorFrame(thrown, "EXECUTION_ERROR")),
    refusal: (thrown) => errorFrame(thrown, "SESSION_ERROR"),
  };
}

/** `/mcp`: bare JSON-RPC. */
export function mcpDialect(host: Host, sessions: Sessions): Dialect {
  const refusal = (thrown: unknown): object => rpcFailure(thrown, sessions);
  const perform = async (text: string, slot: Slot): Promise<object> =>
    answerRpc(parseBounded(text, host.pool.limits), sessions, slot);
  return { answer: (text, slot) => perform(text, slot).catch(refusal), refusal };
}
