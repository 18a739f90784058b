import type { Call, UserNotice } from "../../records/call.js";
import { type Capabilities, requireCapability } from "../../records/capabilities.js";
import type { GroupRequest } from "../../records/group-request.js";
import type { DescribeProgress, DescribeRequest, Description, OnDescribeProgress } from "../../records/selection.js";
import type { Answer, Request } from "./messages.js";

/** The operations of a back end that sends each as a request, to a worker, a host or a queue. */
export abstract class RequestBackend {
  abstract readonly capabilities: Capabilities;
  abstract readonly events: { emit(name: "notice", notice: UserNotice): void };
  readonly #progressListeners = new Map<string, OnDescribeProgress>();

  /** `attempt` is above 1 for a request that was already tried elsewhere, such as on a node that was lost. */
  protected abstract submit(
    requestId: string,
    call: Call | undefined,
    request: Request,
    attempt: number,
  ): Promise<Answer>;

  emitNotice(notice: UserNotice): void {
    this.events.emit("notice", notice);
  }

  describe(requestId: string, request: DescribeRequest, onProgress?: OnDescribeProgress): Promise<Description> {
    if (onProgress) this.#progressListeners.set(requestId, onProgress);
    const description = this.#ask<Description>(requestId, undefined, { op: "describe", body: request }, 1);
    return description.finally(() => this.#progressListeners.delete(requestId));
  }

  protected receiveProgress({ request_id, body }: { request_id: string; body: DescribeProgress }): void {
    this.#progressListeners.get(request_id)?.(body);
  }

  getRows(requestId: string, call: Call, offset: number): Promise<string> {
    return this.#ask(requestId, call, { op: "get_rows", body: { call_id: call.id, offset } }, 1);
  }

  runGroup(requestId: string, call: Call, group: GroupRequest, attempt = 1): Promise<Buffer> {
    return this.#ask(requestId, call, { op: "run_group", body: { call_id: call.id, group } }, attempt);
  }

  /** Each kind of request has one kind of answer, which the calling method names as `T`. */
  #ask<T extends Answer>(requestId: string, call: Call | undefined, request: Request, attempt: number): Promise<T>;
  #ask(requestId: string, call: Call | undefined, request: Request, attempt: number): Promise<Answer> {
    try {
      requireCapability(this.capabilities, request.op);
    } catch (error) {
      return Promise.reject(error);
    }
    return this.submit(requestId, call, request, attempt);
  }
}
