import type { RequestBody } from "../request-body.js";
import { RequestKeys } from "./request-keys.js";

/** One model call of a rollout. */
export interface SentCall {
  readonly role: string;
  readonly request: RequestBody;
  /** Empty until `CallKeys.keyOf` makes it, since most rollouts end before they save anything. */
  key: string;
}

/**
 * Gives each of a rollout's model calls a key that is the same in every attempt. Equal requests are numbered in the
 * order in which they were sent, so each gets its own sample back, in whatever order the replies arrived.
 */
export class CallKeys {
  readonly #groupName: string;
  readonly #index: number;
  readonly #waitingForKeys: SentCall[] = [];
  /** Made with the first key. */
  #hashing: { requests: RequestKeys; keysInUse: Set<string> } | undefined;

  constructor(groupName: string, index: number) {
    this.#groupName = groupName;
    this.#index = index;
  }

  add(role: string, request: RequestBody): SentCall {
    const call = { role, request, key: "" };
    this.#waitingForKeys.push(call);
    return call;
  }

  /** Leaves a failed call's number to the next equal request, since the next attempt may not need that second try. */
  remove(call: SentCall): void {
    const key = this.keyOf(call);
    this.#hashing?.keysInUse.delete(key);
  }

  /** Also makes the keys of all other calls so far, since each number depends on the calls before it. */
  keyOf(call: SentCall): string {
    for (const waiting of this.#waitingForKeys.splice(0)) waiting.key = this.#nextKey(waiting);
    return call.key;
  }

  #nextKey({ role, request }: SentCall): string {
    this.#hashing ??= { requests: new RequestKeys(`${this.#groupName}-${this.#index}`), keysInUse: new Set() };
    const { requests, keysInUse } = this.#hashing;
    const hash = requests.keyOf(role, request);
    let number = 0;
    while (keysInUse.has(`${hash}-${number}`)) number++;
    const key = `${hash}-${number}`;
    keysInUse.add(key);
    return key;
  }
}
