import type { UserNotice } from "../../records/call.js";
import { jsonBytesOf } from "../../records/group-request.js";
import { ReplyStore } from "../../records/reply-store.js";
import { type ReplyUpdate, type SavedReply, withinBytes } from "../../records/saved-replies.js";
import type { Request, SessionRequest } from "./messages.js";

/** Holds what each pending group has paid for, so that it outlives a worker or a connection and is sent on again. */
export class PendingReplies<Key> {
  readonly #store: ReplyStore<Key>;

  constructor(maxBytes: number, onFull: (notice: UserNotice) => void) {
    this.#store = new ReplyStore(maxBytes, onFull);
  }

  receive(key: Key, request: Request | SessionRequest, update: ReplyUpdate): void {
    // The update may withdraw a reply that came with the request, so those join the store first.
    if (!this.#store.has(key)) this.#store.apply(key, { added: repliesIn(request) ?? [], withdrawn: [] });
    this.#store.apply(key, update);
  }

  /** Returns the request with every reply that has been saved for it, as far as a frame has room. */
  addTo<R extends Request | SessionRequest>(key: Key, request: R, maxFrameBytes = Number.POSITIVE_INFINITY): R {
    const saved = this.#store.get(key) ?? repliesIn(request);
    if (!saved || request.op !== "run_group") return request;
    const { group } = request.body;
    const roomBytes = maxFrameBytes - jsonBytesOf(group);
    return { ...request, body: { ...request.body, group: { ...group, replies: withinBytes(saved, roomBytes) } } };
  }

  forget(key: Key): void {
    this.#store.delete(key);
  }
}

function repliesIn(request: Request | SessionRequest): SavedReply[] | undefined {
  return request.op === "run_group" ? request.body.group.replies : undefined;
}
