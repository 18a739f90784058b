import { type Contents, contentsOf, stillHolds } from "./contents.js";
import type { RequestBody } from "./request-body.js";

/** A message whose JSON is in the buffer. */
interface EncodedMessage {
  /** What the message held when it was encoded, since a hook may change it in place. */
  contents: Contents;
  /** Where its JSON ends. */
  end: number;
}

const NO_BYTES = Buffer.alloc(0);

/**
 * Encodes the requests of one conversation, to the same bytes as `JSON.stringify`. Each request is written over the one
 * before, from the first message that differs, so a conversation that only grows has each message encoded once.
 */
export class RequestEncoder {
  #buffer = NO_BYTES;
  #length = 0;
  /** The JSON before the first message. */
  #head = "";
  readonly #messages: EncodedMessage[] = [];
  /** The last request's bytes, for as long as a socket may be reading them. */
  #lent: Buffer | undefined;

  /** The bytes stay as they are until they are given to `release`. */
  encode(request: RequestBody): Buffer {
    const { head, tail } = aroundMessages(request);
    if (this.#lent) this.#buffer = NO_BYTES;
    const kept = this.#lent || head !== this.#head ? 0 : this.#countUnchanged(request.messages);
    this.#messages.length = kept;
    this.#length = this.#messages.at(-1)?.end ?? 0;
    this.#head = head;
    if (kept === 0) this.#write(head);
    for (const message of request.messages.slice(kept)) this.#addMessage(message);
    this.#write(tail);
    this.#lent = this.#buffer.subarray(0, this.#length);
    return this.#lent;
  }

  /** Lets the next request be written over these bytes. Without this, it is encoded whole in a new buffer. */
  release(bytes: Buffer): void {
    if (bytes === this.#lent) this.#lent = undefined;
  }

  #countUnchanged(messages: readonly unknown[]): number {
    const changed = this.#messages.findIndex(
      ({ contents }, index) => index >= messages.length || !stillHolds(messages[index], contents),
    );
    return changed < 0 ? this.#messages.length : changed;
  }

  #addMessage(message: unknown): void {
    const json = JSON.stringify(message) ?? "null";
    if (this.#messages.length > 0) this.#write(",");
    this.#write(json);
    this.#messages.push({ contents: contentsOf(message), end: this.#length });
  }

  #write(text: string): void {
    const needed = this.#length + Buffer.byteLength(text);
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(needed, 2 * this.#buffer.length));
      this.#buffer.copy(larger, 0, 0, this.#length);
      this.#buffer = larger;
    }
    this.#length += this.#buffer.write(text, this.#length);
  }
}

/** Returns a request's JSON before its first message and after its last. */
function aroundMessages(request: RequestBody): { head: string; tail: string } {
  const before: string[] = [];
  const after: string[] = [];
  let members = before;
  for (const [key, value] of Object.entries(request)) {
    const json: string | undefined = key === "messages" ? undefined : JSON.stringify(value);
    if (json !== undefined) members.push(`${JSON.stringify(key)}:${json}`);
    if (key === "messages") members = after;
  }
  return { head: `{${[...before, '"messages":['].join(",")}`, tail: `${["]", ...after].join(",")}}` };
}
