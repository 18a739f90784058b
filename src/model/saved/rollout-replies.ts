import type { ReplyUpdate, SavedReply } from "../../records/saved-replies.js";
import type { ModelReply } from "../reply.js";
import type { RequestBody } from "../request-body.js";
import { CallKeys, type SentCall } from "./call-keys.js";
import { readSavedBody, withoutSecrets } from "./reply-body.js";

/** A reply that this attempt has paid for. Until it is saved, it is only references. */
interface BoughtReply {
  call: SentCall;
  reply: ModelReply;
  isRolesModel: boolean;
}

/** Splits a reply's tokens into the kinds that have a rate each. */
export type PriceReply = (reply: ModelReply, isRolesModel: boolean) => SavedReply["tokens"];

/** What a rollout's replies need of its group's. */
export interface ReplyGroup {
  /** Tells this group from every other, of any run. */
  readonly name: string;
  readonly secrets: readonly string[];
  /** Says that a rollout has something to save. */
  noteChange(): void;
}

/** One attempt at a rollout: the replies that earlier attempts left to it, and those that it leaves to the next. */
export class RolloutReplies {
  readonly #group: ReplyGroup;
  readonly index: number;
  readonly #price: PriceReply;
  /** Each is taken out as it is used. */
  readonly #unused: SavedReply[];
  readonly #keys: CallKeys;
  #unsaved: BoughtReply[] = [];
  /** The replies that a failure would now be blamed on: the last one, or all of the rubric entry that is running. */
  #suspects: SentCall[] = [];
  #phase: "playing" | "scoring" | "failed" = "playing";

  constructor(group: ReplyGroup, index: number, saved: SavedReply[], price: PriceReply) {
    this.#price = price;
    this.#group = group;
    this.index = index;
    this.#unused = saved;
    this.#keys = new CallKeys(group.name, index);
  }

  /** What earlier attempts paid for, and this one has not asked for. */
  get unused(): readonly SavedReply[] {
    return this.#unused;
  }

  /** Gives up the unused replies, so that they are counted only by whoever takes them. */
  handOver(): SavedReply[] {
    return this.#unused.splice(0);
  }

  /** Notes a model call as it is made. Equal requests are numbered in order, so even one that the cache will answer counts. */
  begin(role: string, request: RequestBody): SentCall {
    return this.#keys.add(role, request);
  }

  has(call: SentCall): boolean {
    return this.#find(call) >= 0;
  }

  take(call: SentCall): ModelReply | undefined {
    const index = this.#find(call);
    const saved = index < 0 ? undefined : this.#unused[index];
    const reply = saved?.body ? readSavedBody(saved.body, call.request) : undefined;
    if (!reply) return undefined;
    reply.policyVersion = saved?.policy_version;
    this.#unused.splice(index, 1);
    this.#suspect(call);
    return reply;
  }

  add(bought: BoughtReply): void {
    this.#unsaved.push(bought);
    this.#suspect(bought.call);
    this.#group.noteChange();
  }

  /** Forgets a call that got no reply, so that its next try takes its place. */
  abandon(call: SentCall): void {
    this.#keys.remove(call);
  }

  beginRubricEntry(): void {
    if (this.#phase === "failed") return;
    this.#phase = "scoring";
    this.#suspects = [];
  }

  /** The rollout has failed. Its next attempt asks again for the replies that may be the cause, such as a bad verdict. */
  withdrawSuspects(): void {
    this.#phase = "failed";
    if (this.#suspects.length > 0) this.#group.noteChange();
  }

  /** Hashes and encodes what has changed since the last time, and adds it to `update`. */
  drainInto(update: ReplyUpdate): void {
    for (const { call, reply, isRolesModel } of this.#unsaved) {
      update.added.push({
        rollout: this.index,
        key: this.#keys.keyOf(call),
        role: call.role,
        tokens: this.#price(reply, isRolesModel),
        usage: reply.usage,
        body: this.#encode(reply),
        ...(reply.policyVersion !== undefined && { policy_version: reply.policyVersion }),
      });
    }
    this.#unsaved = [];
    if (this.#phase !== "failed") return;
    for (const call of this.#suspects.splice(0)) update.withdrawn.push(this.#keys.keyOf(call));
  }

  #encode({ body }: ModelReply): string | null {
    try {
      return withoutSecrets(JSON.stringify(body), this.#group.secrets);
    } catch {
      // A body may be nested too deeply to be written, although it could be read.
      return null;
    }
  }

  #suspect(call: SentCall): void {
    if (this.#phase === "playing") this.#suspects = [call];
    else this.#suspects.push(call);
  }

  #find(call: SentCall): number {
    if (this.#unused.length === 0) return -1;
    const key = this.#keys.keyOf(call);
    return this.#unused.findIndex((saved) => saved.key === key && saved.body !== null);
  }
}
