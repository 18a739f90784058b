import { RollpoolError } from "../core/errors.js";
import type { Send } from "./model-call.js";
import { readOutcome } from "./outcome.js";
import type { Transport } from "./transports.js";

/** Makes one try of a chat completions request, over a socket or through a client. */
export function chatApi(transport: Transport): Send {
  return async (request, { abort, onBytes }) => {
    const exchange = await transport(JSON.stringify(request), abort, onBytes);
    abort.throwIfAborted();
    if (exchange.kind === "threw") throw new RollpoolError(exchange.code, exchange.message);
    return readOutcome(exchange, request);
  };
}
