import { RollpoolError } from "../../core/errors.js";
import { isObject, type JsonObject, toJson, tryParseJson } from "../../core/json.js";
import { type Limits, tooLarge } from "../../core/limits.js";

/** Reads one rollout's requests. Its result must hold what they say, so they have the same limit, all of them together. */
export class RequestBodies {
  readonly #limits: Limits;
  #bytesBeingRead = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Throws a `RollpoolError` for a body that is refused, and any other error for one that did not arrive whole. */
  async read(request: Request): Promise<JsonObject> {
    const encoding = request.headers.get("content-encoding") ?? "identity";
    if (encoding !== "identity") {
      throw new RollpoolError(
        "ENV_ERROR",
        `A request with the content-encoding "${encoding}" cannot be read. Send plain JSON.`,
      );
    }
    const body = toJson(tryParseJson(await this.#readText(request)), "The request", this.#limits.maxDepth);
    if (!isObject(body))
      throw new RollpoolError("ENV_ERROR", "The body of a request to the policy must be a JSON object.");
    return body;
  }

  async #readText({ body }: Request): Promise<string> {
    const chunks: Uint8Array[] = [];
    let length = 0;
    try {
      for await (const chunk of body ?? []) {
        length += chunk.length;
        this.#bytesBeingRead += chunk.length;
        if (this.#bytesBeingRead > this.#limits.maxFrameBytes) {
          throw tooLarge("What the agent is sending", this.#limits, "maxFrameBytes");
        }
        chunks.push(chunk);
      }
    } finally {
      this.#bytesBeingRead -= length;
    }
    return new TextDecoder().decode(Buffer.concat(chunks, length));
  }
}
