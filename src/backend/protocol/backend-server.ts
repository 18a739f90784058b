import { RollpoolError, toErrorRecord, wrapError } from "../../core/errors.js";
import type { Backend, Call, CallSettings, Exchange } from "../../records/backend.js";
import type { Answer, FromServer, RequestFrame, ToServer } from "./messages.js";

type Served = Pick<Backend, "describe" | "getRows" | "runGroup" | "cancel" | "release">;

/** Serves a back end to one peer over frames: the inside of a worker, and of a host's connection. */
export class BackendServer {
  readonly #backend: Served;
  readonly #send: (frame: FromServer) => void;
  readonly #calls = new Map<string, Call>();
  readonly #modelCalls = new Map<string, (exchange: Exchange) => void>();
  readonly #idPrefix: string;
  #modelCallCount = 0;

  /** `idPrefix` tells its model calls from those of other servers that ask the same peer. */
  constructor(backend: Served, send: (frame: FromServer) => void, idPrefix = "") {
    this.#idPrefix = idPrefix;
    this.#backend = backend;
    this.#send = send;
  }

  open(id: string, settings: CallSettings): void {
    this.#calls.set(id, { id, settings, relay: (...call) => this.#relay(id, ...call) });
  }

  call(id: string): Call {
    const call = this.#calls.get(id);
    if (!call) throw new RollpoolError("PROTOCOL_ERROR", "A request names a call that is not open.");
    return call;
  }

  handle(frame: Exclude<ToServer, RequestFrame | { op: "open" }>): void {
    if (frame.op === "cancel") this.#backend.cancel(frame.request_id);
    else if (frame.op === "model_reply") this.#modelCalls.get(frame.request_id)?.(frame.body);
    else {
      const call = this.#calls.get(frame.body.call_id);
      if (call) this.#backend.release(call);
      this.#calls.delete(frame.body.call_id);
    }
  }

  /** Sends the request's one answer, which `serve` makes. Never rejects. */
  async answer(
    { request_id, attempt }: Pick<RequestFrame, "request_id" | "attempt">,
    serve: () => Promise<Answer>,
  ): Promise<void> {
    let reply: FromServer;
    try {
      reply = { op: "result", request_id, attempt, body: await serve() };
    } catch (thrown) {
      const body = toErrorRecord(wrapError(thrown, "INTERNAL", "A request failed"));
      reply = { op: "error", request_id, attempt, body };
    }
    this.#send(reply);
  }

  serve(frame: RequestFrame): Promise<Answer> {
    if (frame.op === "describe") return this.#backend.describe(frame.request_id, frame.body);
    const call = this.call(frame.body.call_id);
    if (frame.op === "get_rows") return this.#backend.getRows(frame.request_id, call, frame.body.offset);
    return this.#backend.runGroup(frame.request_id, call, frame.body.group, frame.attempt);
  }

  #relay(call_id: string, role: string, request: string, signal: AbortSignal): Promise<Exchange> {
    const request_id = `${this.#idPrefix}${++this.#modelCallCount}`;
    return new Promise((resolve) => {
      const cancel = (): void => {
        this.#modelCalls.delete(request_id);
        this.#send({ op: "cancel", request_id });
        resolve({ kind: "threw", code: "CANCELLED", message: "The model call was cancelled." });
      };
      signal.addEventListener("abort", cancel);
      this.#modelCalls.set(request_id, (exchange) => {
        this.#modelCalls.delete(request_id);
        signal.removeEventListener("abort", cancel);
        resolve(exchange);
      });
      this.#send({ op: "model_call", request_id, body: { call_id, role, request } });
    });
  }
}
