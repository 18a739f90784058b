import { type MessageText, withMessage, words } from "../../core/wording.js";
import type { Host } from "../core/host.js";
import type { RunRequest } from "./requests.js";

/** Tells the operator what prime-rl's own log would not show. Each kind of thing is told once. */
export class Notices {
  readonly #host: Host;
  readonly #told = new Set<string>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Names the settings of a client that would change verifiers' own model calls, and do not change ours. */
  unusedSettings({ headers, headers_from_env, renderer }: RunRequest["client"]): void {
    if (Object.keys({ ...headers, ...headers_from_env }).length > 0) {
      this.#tell("HEADERS_NOT_SENT", "prime-rl names headers for its model server. They are not sent.");
    }
    if (renderer) {
      this.#tell(
        "RENDERER_NOT_USED",
        "prime-rl's renderer is not used: the model server's chat template makes each prompt. Give that its options as chat_template_kwargs, in the sampling's extra_body.",
      );
    }
  }

  failure(code: string, message: MessageText): void {
    this.#tell(code, words`An episode for prime-rl failed with ${code}, which is noted only once: ${message}`);
  }

  peerLost(): void {
    this.#tell("PEER_LOST", "A prime-rl client has left, or stopped reading. Its other episodes were cancelled.");
  }

  #tell(code: string, message: MessageText): void {
    if (this.#told.has(code)) return;
    this.#told.add(code);
    this.#host.pool.events.emit("notice", withMessage({ code }, message));
  }
}
