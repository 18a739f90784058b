import type { Call, DescribeRequest, Description, GroupRequest } from "../../records/backend.js";
import type { Answer, Request } from "./messages.js";

/** The operations of a back end that sends each as a request, to a worker, a host or a queue. */
export abstract class RequestBackend {
  protected abstract submit(requestId: string, call: Call | undefined, request: Request): Promise<Answer>;

  describe(requestId: string, request: DescribeRequest): Promise<Description> {
    return this.#ask(requestId, undefined, { op: "describe", body: request });
  }

  getRows(requestId: string, call: Call, offset: number): Promise<string> {
    return this.#ask(requestId, call, { op: "get_rows", body: { call_id: call.id, offset } });
  }

  runGroup(requestId: string, call: Call, group: GroupRequest): Promise<Buffer> {
    return this.#ask(requestId, call, { op: "run_group", body: { call_id: call.id, group } });
  }

  /** Each kind of request has one kind of answer. */
  #ask<T extends Answer>(requestId: string, call: Call | undefined, request: Request): Promise<T>;
  #ask(requestId: string, call: Call | undefined, request: Request): Promise<Answer> {
    return this.submit(requestId, call, request);
  }
}
