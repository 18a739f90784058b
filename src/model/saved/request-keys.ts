import { isDeepStrictEqual } from "node:util";
import { digest } from "../../records/identity.js";
import type { RequestBody } from "../request-body.js";

interface HashedMessage {
  message: unknown;
  /** The hash of the conversation up to and including this message. */
  hash: string;
}

/** All the rollouts of an environment usually offer the same list of tools, which may be long. */
const toolHashes = new WeakMap<object, string>();

/**
 * Names one rollout's requests by their content. A conversation mostly grows at its end, so the hash of each message
 * builds on that of the one before, and only new messages are hashed.
 */
export class RequestKeys {
  readonly #rolloutName: string;
  /** The last conversation with each model. */
  readonly #conversations = new Map<string, HashedMessage[]>();

  constructor(rolloutName: string) {
    this.#rolloutName = rolloutName;
  }

  keyOf(role: string, { messages, tools, ...settings }: RequestBody): string {
    return digest(
      JSON.stringify([this.#rolloutName, role, this.#hashOf(role, messages), hashOfTools(tools), settings]),
    );
  }

  #hashOf(role: string, messages: readonly unknown[]): string {
    const hashed = this.#conversations.get(role) ?? [];
    this.#conversations.set(role, hashed);
    let hash = "";
    for (let index = 0; index < messages.length; index++) {
      const message = messages[index];
      const known = hashed[index];
      // An agent sends a new copy of its history each turn.
      if (known && (known.message === message || isDeepStrictEqual(known.message, message))) {
        hash = known.hash;
      } else {
        hash = digest(hash + JSON.stringify(message));
        hashed.length = index;
        hashed.push({ message, hash });
      }
    }
    return hash;
  }
}

function hashOfTools(tools: unknown): string | null {
  if (!Array.isArray(tools)) return null;
  const hash = toolHashes.get(tools) ?? digest(JSON.stringify(tools));
  toolHashes.set(tools, hash);
  return hash;
}
