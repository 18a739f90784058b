import { RollpoolError } from "../core/errors.js";
import type { CallOwner, RequestBody, Send } from "./model-call.js";
import { readOutcome } from "./outcome.js";
import { RequestEncoder } from "./request-encoder.js";
import type { Transport } from "./transports.js";

/** A request with fewer messages is cheaper to encode whole than to compare with the last. */
const MIN_MESSAGES = 4;

/** Makes one try of a chat completions request, over a socket or through a client. */
export function chatApi(transport: Transport): Send {
  const encoders = new WeakMap<CallOwner, RequestEncoder | "asked once">();

  /** A rollout gets an encoder with its second long request, since many make only one. */
  const encoderFor = (owner: CallOwner, { messages }: RequestBody): RequestEncoder | undefined => {
    if (messages.length < MIN_MESSAGES) return undefined;
    const known = encoders.get(owner);
    if (known instanceof RequestEncoder) return known;
    const encoder = known === "asked once" ? new RequestEncoder() : undefined;
    encoders.set(owner, encoder ?? "asked once");
    return encoder;
  };

  return async (request, { abort, owner, onBytes }) => {
    const encoder = encoderFor(owner, request);
    const body = encoder?.encode(request) ?? Buffer.from(JSON.stringify(request));
    const exchange = await transport(body, abort, onBytes);
    // A server may refuse a request, or fail, while the socket is still sending it.
    if (exchange.kind === "reply" && exchange.status === 200) encoder?.release(body);
    abort.throwIfAborted();
    if (exchange.kind === "threw") throw new RollpoolError(exchange.code, exchange.message);
    return readOutcome(exchange, request);
  };
}
