import type { UserNotice } from "./call.js";
import { type ReplyUpdate, type SavedReply, withoutBody } from "./saved-replies.js";

/** Holds the saved replies of unfinished groups. Once it is full, it keeps only what further replies cost. */
export class ReplyStore<Group> {
  readonly #maxBytes: number;
  readonly #replies = new Map<Group, SavedReply[]>();
  #onFull: ((notice: UserNotice) => void) | undefined;
  #bytes = 0;

  /** `onFull` is called for the first reply that there is no room for. */
  constructor(maxBytes: number, onFull?: (notice: UserNotice) => void) {
    this.#maxBytes = maxBytes;
    this.#onFull = onFull;
  }

  /** The size of all the bodies that are held. */
  get bytes(): number {
    return this.#bytes;
  }

  get isEmpty(): boolean {
    return this.#replies.size === 0;
  }

  has(group: Group): boolean {
    return this.#replies.has(group);
  }

  /** Returns a copy, in the order in which the replies were bought. */
  get(group: Group): SavedReply[] | undefined {
    return this.#replies.get(group)?.slice();
  }

  entries(): Iterable<[Group, readonly SavedReply[]]> {
    return this.#replies;
  }

  /** Returns the update as it was kept. */
  apply(group: Group, { added, withdrawn }: ReplyUpdate): ReplyUpdate {
    const replies = this.#replies.get(group) ?? [];
    this.#replies.set(group, replies);
    const kept = added.map((reply) => this.#admit(reply));
    for (const reply of kept) replies.push(reply);
    if (withdrawn.length > 0) this.#withdraw(replies, new Set(withdrawn));
    return { added: kept, withdrawn };
  }

  delete(group: Group): void {
    for (const reply of this.#replies.get(group) ?? []) this.#bytes -= bytesOf(reply);
    this.#replies.delete(group);
  }

  #admit(reply: SavedReply): SavedReply {
    const bytes = bytesOf(reply);
    if (this.#bytes + bytes <= this.#maxBytes) {
      this.#bytes += bytes;
      return reply;
    }
    const message = `The saved replies of unfinished groups have reached ${this.#maxBytes} bytes (limits.maxSavedReplyBytes). Any beyond that would be paid for again after a crash.`;
    if (this.#maxBytes > 0) this.#onFull?.({ code: "REPLIES_NOT_SAVED", message });
    this.#onFull = undefined;
    return withoutBody(reply);
  }

  #withdraw(replies: SavedReply[], keys: ReadonlySet<string>): void {
    for (const [index, reply] of replies.entries()) {
      if (!keys.has(reply.key)) continue;
      this.#bytes -= bytesOf(reply);
      replies[index] = withoutBody(reply);
    }
  }
}

function bytesOf({ body }: SavedReply): number {
  return body === null ? 0 : Buffer.byteLength(body);
}
