import { RollpoolError, toErrorRecord, wrapError } from "../../core/errors.js";
import type { Backend } from "../../records/backend.js";
import type { Call, CallSettings } from "../../records/call.js";
import type { Capabilities } from "../../records/capabilities.js";
import type { DescribeProgress, DescribeRequest, Description } from "../../records/selection.js";
import { CallerProxy } from "./caller-proxy.js";
import type { Answer, FromServer, RequestFrame, ToServer } from "./messages.js";
import { writingReservedRoles } from "./reserved-roles.js";

type ServedBackend = Pick<Backend, "describe" | "getRows" | "runGroup" | "cancel" | "release">;

/** The other end of a `BackendServer`: a pool, or the client of a host or a node. */
interface Peer {
  send(frame: FromServer): void;
  capabilities: Capabilities;
  /** Tells this server's questions from those of other servers that ask the same peer. */
  idPrefix?: string;
}

/** Serves a back end to one peer over frames. A worker, a host and a node all use it. */
export class BackendServer {
  readonly #backend: ServedBackend;
  readonly #peer: Peer;
  readonly #callerProxy: CallerProxy;
  readonly #calls = new Map<string, Call>();

  constructor(backend: ServedBackend, peer: Peer) {
    this.#backend = backend;
    this.#peer = peer;
    this.#callerProxy = new CallerProxy(peer.send, peer.idPrefix ?? "");
  }

  open(id: string, settings: CallSettings): void {
    const caller = writingReservedRoles(this.#callerProxy.callerOf(id), this.#peer.capabilities);
    this.#calls.set(id, { id, settings, caller });
  }

  call(id: string): Call {
    const call = this.#calls.get(id);
    if (!call) throw new RollpoolError("PROTOCOL_ERROR", "A request names a call that is not open.");
    return call;
  }

  /** Takes a frame that gets no answer. */
  handle(frame: Exclude<ToServer, RequestFrame | { op: "open" }>): void {
    if (frame.op === "cancel") this.#backend.cancel(frame.request_id);
    else if (frame.op === "release") this.#release(frame.body.call_id);
    else this.#callerProxy.receive(frame);
  }

  #release(id: string): void {
    const call = this.#calls.get(id);
    if (call) this.#backend.release(call);
    this.#calls.delete(id);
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
    this.#peer.send(reply);
  }

  describe(request_id: string, request: DescribeRequest): Promise<Description> {
    const onProgress = (body: DescribeProgress): void => {
      if (this.#peer.capabilities.has("progress")) this.#peer.send({ op: "progress", request_id, body });
    };
    return this.#backend.describe(request_id, request, onProgress);
  }

  serve(frame: RequestFrame): Promise<Answer> {
    if (frame.op === "describe") return this.describe(frame.request_id, frame.body);
    const call = this.call(frame.body.call_id);
    if (frame.op === "get_rows") return this.#backend.getRows(frame.request_id, call, frame.body.offset);
    return this.#backend.runGroup(frame.request_id, call, frame.body.group, frame.attempt);
  }
}
