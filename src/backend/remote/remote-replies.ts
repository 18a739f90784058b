import type { Limits } from "../../core/limits.js";
import type { UserNotice } from "../../records/call.js";
import { groupOf } from "../../records/group-request.js";
import type { Request, ToCaller } from "../protocol/messages.js";
import { PendingReplies } from "../protocol/pending-replies.js";

/** Holds the replies that a host or a node reports for a client's groups, in case those must be sent again. */
export class RemoteReplies {
  readonly #maxFrameBytes: number;
  readonly #replies: PendingReplies<string>;
  /** The pending groups, by name. A notice names its call and its group, and not its request. */
  readonly #pending = new Map<string, Request>();

  constructor({ maxFrameBytes, maxSavedReplyBytes }: Limits, onFull: (notice: UserNotice) => void) {
    this.#maxFrameBytes = maxFrameBytes;
    this.#replies = new PendingReplies(maxSavedReplyBytes, onFull);
  }

  /** Is called each time that a request is sent. Returns it with its saved replies. */
  prepare<R extends Request>(request: R): R {
    const name = nameOf(request);
    if (name === undefined) return request;
    this.#pending.set(name, request);
    return this.#replies.addTo(name, request, this.#maxFrameBytes);
  }

  receive(frame: Extract<ToCaller, { op: "notice" }>): void {
    if (frame.body.notice.kind !== "replies") return;
    const { group, update } = frame.body.notice;
    const name = `${frame.body.call_id} ${group}`;
    const request = this.#pending.get(name);
    if (request) this.#replies.receive(name, request, update);
  }

  forget(request: Request): void {
    const name = nameOf(request);
    if (name === undefined) return;
    this.#pending.delete(name);
    this.#replies.forget(name);
  }
}

function nameOf({ op, body }: Request): string | undefined {
  return op === "run_group" ? `${body.call_id} ${groupOf(body.group)}` : undefined;
}
