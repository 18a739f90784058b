import { RollpoolError } from "../core/errors.js";
import { canonicalJson } from "../core/json.js";
import { withoutSecrets } from "../core/redact.js";
import { type ModelReply, recordedReply } from "../model/reply.js";
import type { Message } from "../records/messages.js";
import type { Kept, OtherCall } from "../records/other-calls.js";
import { cleanMessage } from "./failure.js";

/** One hook may hold several conversations with one model in turn, so this many of its latest calls are looked at. */
const MAX_REMEMBERED_CALLS = 8;
/** A repeated part that is shorter than this is stored again, so that most calls can be read alone. */
const MIN_KEPT_LENGTH = 500;

export type CallOrigin = Pick<OtherCall, "role" | "model" | "hook" | "entry" | "after_messages">;

/** A call's whole request, followed by its reply once that has come. */
interface CallContext {
  position: number;
  messages: Message[];
}

/** A part of a request that an earlier call holds, with its rough length in characters. */
interface Repeat {
  kept: Kept;
  length: number;
}

/** Records each call as what it adds to an earlier one, so that a simulated user's record is linear in its turns. */
export class OtherCallLog {
  readonly calls: OtherCall[] = [];
  readonly #secrets: readonly string[];
  /** The latest calls of each hook to each model, newest first. */
  readonly #recent = new Map<string, CallContext[]>();
  /** The positions of the calls that got an earlier reply. */
  readonly #replayed = new Set<number>();

  constructor(secrets: readonly string[]) {
    this.#secrets = secrets;
  }

  /**
   * Settles as `send` does, unless `earlier`, which is the log of the episode that is being replayed, has the reply to
   * this request. Calls are listed in the order in which they began.
   */
  async record(
    origin: CallOrigin,
    sent: readonly Message[],
    send: () => Promise<ModelReply>,
    earlier?: readonly OtherCall[],
  ): Promise<ModelReply> {
    const context = { position: this.calls.length, messages: [...withoutSecrets(sent, this.#secrets)] };
    const kept = this.#remember(origin, context);
    const call: OtherCall = {
      ...origin,
      kept,
      messages: withoutKept(context.messages, kept),
      reply: null,
      finish_reason: null,
      usage: null,
      error: { code: "CANCELLED", message: "The rollout ended before the reply came." },
    };
    this.calls.push(call);
    try {
      // A request that repeats part of a new call is new too.
      const mayBeSame = earlier && (!kept || this.#replayed.has(kept.call));
      const replayed = mayBeSame ? replyTo(call, earlier[context.position]) : undefined;
      if (replayed) this.#replayed.add(context.position);
      const reply = replayed ?? (await send());
      call.reply = withoutSecrets(reply.message, this.#secrets);
      call.finish_reason = reply.finishReason;
      call.usage = reply.usage;
      call.error = null;
      context.messages.push(call.reply);
      return reply;
    } catch (thrown) {
      const code = RollpoolError.is(thrown) ? thrown.code : "MODEL_ERROR";
      call.error = { code, message: cleanMessage(thrown, this.#secrets) };
      throw thrown;
    }
  }

  /** Returns the longest part of a new call that one of the remembered calls holds. */
  #remember({ role, hook, entry }: CallOrigin, context: CallContext): Kept | null {
    const key = JSON.stringify([role, hook, entry]);
    const earlier = this.#recent.get(key) ?? [];
    this.#recent.set(key, [context, ...earlier].slice(0, MAX_REMEMBERED_CALLS));
    let best: Repeat | undefined;
    for (const repeat of earlier.flatMap((one) => repeatsOf(context.messages, one))) {
      if (repeat.length >= MIN_KEPT_LENGTH && repeat.length > (best?.length ?? 0)) best = repeat;
    }
    return best?.kept ?? null;
  }
}

/** The reply that `earlier` got, if it was the same request. Equal conversations are stored in equal pieces. */
function replyTo(call: OtherCall, earlier: OtherCall | undefined): ModelReply | undefined {
  const requestOf = ({ role, model, hook, after_messages, kept, messages }: OtherCall): string =>
    canonicalJson([role, model, hook, after_messages, kept, messages]);
  if (!earlier?.reply || requestOf(earlier) !== requestOf(call)) return undefined;
  return recordedReply(earlier.reply, earlier.finish_reason, earlier.usage);
}

/**
 * Each stretch of a request that an earlier call has at the same place. One need not begin with the first message,
 * since a system prompt may change on each turn. It may end inside a message, since a hook may send a whole
 * conversation as one text.
 */
function repeatsOf(sent: readonly Message[], earlier: CallContext): Repeat[] {
  const repeats: Repeat[] = [];
  let from = 0;
  let length = 0;
  const end = Math.min(sent.length, earlier.messages.length);
  for (let index = 0; index <= end; index++) {
    const message = sent[index];
    const other = earlier.messages[index];
    if (message && other && isSameMessage(message, other)) {
      length += lengthOf(message);
      continue;
    }
    const shared = sharedCharacters(message?.content, other?.content);
    const characters = shared >= MIN_KEPT_LENGTH ? shared : 0;
    const kept = { call: earlier.position, from, messages: index - from, characters };
    repeats.push({ kept, length: length + characters });
    from = index + 1;
    length = 0;
  }
  return repeats;
}

function isPlainText(message: Message): message is Message & { content: string } {
  return typeof message.content === "string" && Object.keys(message).length === 2;
}

function isSameMessage(one: Message, other: Message): boolean {
  if (one.role !== other.role) return false;
  if (isPlainText(one) && isPlainText(other)) return one.content === other.content;
  return canonicalJson(one) === canonicalJson(other);
}

function lengthOf(message: Message): number {
  return isPlainText(message) ? message.role.length + message.content.length : JSON.stringify(message).length;
}

function sharedCharacters(one: unknown, other: unknown): number {
  if (typeof one !== "string" || typeof other !== "string") return 0;
  const shorter = Math.min(one.length, other.length);
  let count = 0;
  while (count < shorter && one.charCodeAt(count) === other.charCodeAt(count)) count++;
  // Half of a surrogate pair is no text.
  return /[\ud800-\udbff]/.test(one.charAt(count - 1)) ? count - 1 : count;
}

function withoutKept(sent: readonly Message[], kept: Kept | null): Message[] {
  if (!kept) return [...sent];
  const rest = sent.toSpliced(kept.from, kept.messages);
  const next = rest[kept.from];
  if (kept.characters === 0 || typeof next?.content !== "string") return rest;
  return rest.with(kept.from, { ...next, content: next.content.slice(kept.characters) });
}
