import { join } from "node:path";
import { messageOf, textProperty } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { holdsSecret } from "../core/redact.js";
import type { CacheSettings } from "../records/call.js";
import { isFiltered } from "../records/finish-reason.js";
import { digest } from "../records/identity.js";
import type { Warning } from "../records/result.js";
import { readOutcome } from "./outcome.js";
import { type ModelReply, readTokens } from "./reply.js";
import { readEntry, removeEntry, writeEntry } from "./reply-files.js";

/** This number is part of every key, so a release that keys or stores replies differently reads none of these. */
const FORMAT = 1;

/** Every field of a request goes into its key. The cache reads only these. */
interface CachedRequest {
  messages: readonly unknown[];
  return_token_ids?: unknown;
}

/** Tells a rollout from the others of its group, and from the rollouts of other rows that have the same prompt. */
interface CachedRollout {
  /** Names the row by its source, task, id and seed. */
  example: Json;
  /** Names the row by its content. It is undefined if another row of the run has the same content. */
  content: Json | undefined;
  /** The rollout's place in its group. */
  index: number;
}

/** One rollout's use of the reply cache. No method throws: a failed read is a miss, and a failed write a `warning`. */
export class ReplyCache {
  /** Says why a reply could not be kept, for the first time that this happened. */
  warning: Warning | undefined;
  readonly #settings: CacheSettings;
  readonly #rollout: CachedRollout;
  readonly #timesSent = new Map<string, number>();
  #rowName: string | undefined;

  constructor(settings: CacheSettings, rollout: CachedRollout) {
    this.#settings = settings;
    this.#rollout = rollout;
  }

  /** Whether the replies of the model in this role are cached. */
  covers(role: string): boolean {
    return Object.hasOwn(this.#settings.endpoints, role);
  }

  /**
   * Returns the key of a request, and must be called once for each model call. A rollout that sends the same request
   * again wants another sample, and so gets another key.
   */
  nextKey(role: string, request: CachedRequest): string {
    // Only the top level is sorted. Deeper down, as in a tool's schema, the order of keys is part of what the model reads.
    const fields = Object.entries(request).sort(([a], [b]) => (a < b ? -1 : 1));
    this.#rowName ??= this.#findRowName();
    const endpoint = this.#settings.endpoints[role];
    const requestHash = digest(JSON.stringify([FORMAT, role, endpoint, this.#rowName, this.#rollout.index, fields]));
    const timesSent = this.#timesSent.get(requestHash) ?? 0;
    this.#timesSent.set(requestHash, timesSent + 1);
    return digest(`${requestHash} ${timesSent}`);
  }

  /**
   * A row's id is often its position in the dataset. So that a row which moves keeps its replies, it goes on using the
   * name under which the cache first saw its content.
   */
  #findRowName(): string {
    const { example, content } = this.#rollout;
    const currentName = JSON.stringify(example);
    if (content === undefined) return currentName;
    const folder = join(this.#settings.dir, "rows");
    const key = digest(JSON.stringify([FORMAT, content]));
    const firstName = readEntry(folder, key);
    if (firstName !== undefined) return firstName;
    this.#changeOrWarn(() => writeEntry(folder, key, currentName));
    return currentName;
  }

  read(key: string, request: CachedRequest): ModelReply | undefined {
    const body = readEntry(this.#settings.dir, key);
    if (body === undefined) return undefined;
    const outcome = readOutcome({ kind: "reply", status: 200, headers: {}, body }, { messages: request.messages });
    // Release 0.1.0 kept filtered replies, so an entry is checked as it is read too.
    return outcome.kind === "reply" && isReusable(outcome.reply, request) ? outcome.reply : undefined;
  }

  write(key: string, request: CachedRequest, reply: ModelReply): void {
    if (!isReusable(reply, request)) return;
    const { dir, secrets } = this.#settings;
    this.#changeOrWarn(() => {
      // A server may echo the request's headers beside its answer, so a field that holds a key is left out.
      const safeFields = Object.entries(reply.body).filter(([, value]) => !holdsSecret(value, secrets));
      if (safeFields.some(([name]) => name === "choices")) {
        writeEntry(dir, key, JSON.stringify(Object.fromEntries(safeFields)));
      } else {
        this.#warn("A reply holds the API key, so it was not kept.");
      }
    });
  }

  remove(key: string): void {
    this.#changeOrWarn(() => removeEntry(this.#settings.dir, key));
  }

  #changeOrWarn(change: () => void): void {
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

/**
 * A reply that was filtered, or that lacks the token ids that were asked for, shows how the server was set up.
 * It must not decide a rollout again after that has been changed.
 */
function isReusable(reply: ModelReply, request: CachedRequest): boolean {
  if (isFiltered(reply.finishReason)) return false;
  return request.return_token_ids !== true || hasTokens(reply);
}

function hasTokens(reply: ModelReply): boolean {
  try {
    readTokens(reply);
    return true;
  } catch {
    return false;
  }
}
