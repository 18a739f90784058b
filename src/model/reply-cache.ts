import { join } from "node:path";
import { messageOf, textProperty } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { holdsSecret } from "../core/redact.js";
import type { CacheSettings } from "../records/call.js";
import { digest } from "../records/identity.js";
import type { Warning } from "../records/result.js";
import type { RequestBody } from "./model-call.js";
import { readOutcome } from "./outcome.js";
import { type ModelReply, readTokens } from "./reply.js";
import { readEntry, removeEntry, writeEntry } from "./reply-files.js";

/** Part of every key, so that a release which keys or stores replies differently reads none of these. */
const FORMAT = 1;

/** Tells a rollout from its siblings, and from the rollouts of other examples that have the same prompt. */
interface Owner {
  example: Json;
  /** What else names its example, if no other of the run has the same content. */
  content: Json | undefined;
  index: number;
}

/** One rollout's use of the reply cache. Nothing here throws: what goes wrong is a miss, or a `warning`. */
export class ReplyCache {
  /** The first reply that could not be kept. */
  warning: Warning | undefined;
  readonly #settings: CacheSettings;
  readonly #owner: Owner;
  readonly #timesSent = new Map<string, number>();
  #example: string | undefined;

  constructor(settings: CacheSettings, owner: Owner) {
    this.#settings = settings;
    this.#owner = owner;
  }

  covers(role: string): boolean {
    return Object.hasOwn(this.#settings.endpoints, role);
  }

  /** Call it once for each call: a rollout that sends a request again wants another sample, and gets another key. */
  nextKey(role: string, request: RequestBody): string {
    // Below the top, as in a tool's schema, the order of keys is part of what the model reads.
    const fields = Object.entries(request).sort(([a], [b]) => (a < b ? -1 : 1));
    this.#example ??= this.#nameOfExample();
    const endpoint = this.#settings.endpoints[role];
    const asked = digest(JSON.stringify([FORMAT, role, endpoint, this.#example, this.#owner.index, fields]));
    const times = this.#timesSent.get(asked) ?? 0;
    this.#timesSent.set(asked, times + 1);
    return digest(`${asked} ${times}`);
  }

  /** A row's id is often its position. It keeps the name that the cache first saw it under, and so its replies, if it moves. */
  #nameOfExample(): string {
    const { example, content } = this.#owner;
    const own = JSON.stringify(example);
    if (content === undefined) return own;
    const [folder, key] = [join(this.#settings.dir, "rows"), digest(JSON.stringify([FORMAT, content]))];
    const first = readEntry(folder, key);
    if (first === undefined) this.#attempt(() => writeEntry(folder, key, own));
    return first ?? own;
  }

  read(key: string, request: RequestBody): ModelReply | undefined {
    const body = readEntry(this.#settings.dir, key);
    if (body === undefined) return undefined;
    const outcome = readOutcome({ kind: "reply", status: 200, headers: {}, body }, request.messages.length);
    return outcome.kind === "reply" ? outcome.reply : undefined;
  }

  write(key: string, request: RequestBody, reply: ModelReply): void {
    if (request.return_token_ids === true && !hasTokens(reply)) return;
    const { dir, secrets } = this.#settings;
    this.#attempt(() => {
      // A server may echo the request's headers beside its answer.
      const kept = Object.entries(reply.body).filter(([, value]) => !holdsSecret(value, secrets));
      if (kept.some(([name]) => name === "choices")) writeEntry(dir, key, JSON.stringify(Object.fromEntries(kept)));
      else this.#warn("A reply holds the API key, so it was not kept.");
    });
  }

  remove(key: string): void {
    this.#attempt(() => removeEntry(this.#settings.dir, key));
  }

  #attempt(change: () => void): void {
    try {
      change();
    } catch (thrown) {
      const why = textProperty(thrown, "code") ?? messageOf(thrown);
      this.#warn(`Cannot write to ${this.#settings.dir} (${why}). Free some space, or choose another folder.`);
    }
  }

  #warn(message: string): void {
    this.warning ??= { code: "CACHE_FAILED", name: "cache", message };
  }
}

/** A reply without the tokens that were asked for fails its rollout, and must not do so again once the server is put right. */
function hasTokens(reply: ModelReply): boolean {
  try {
    readTokens(reply);
    return true;
  } catch {
    return false;
  }
}
