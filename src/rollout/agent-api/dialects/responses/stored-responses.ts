import { isDeepStrictEqual } from "node:util";
import { RollpoolError } from "../../../../core/errors.js";
import type { Item, ResponsesRequest } from "./schema.js";

/** One rollout's responses, for requests that refer to them. There is at most one for each turn. */
export class StoredResponses {
  /** The whole conversation up to the end of each response. */
  readonly #conversations = new Map<string, readonly Item[]>();
  readonly #outputItems = new Map<string, Item>();
  #latest: readonly Item[] = [];

  /** Returns the whole conversation that a request stands for. */
  resolve({ previous_response_id: previousId, input }: ResponsesRequest): Item[] {
    const earlier = previousId
      ? (this.#conversations.get(previousId) ?? notFound("previous_response_id", previousId))
      : [];
    const items = input.map((item) =>
      item.type === "item_reference" ? (this.#outputItems.get(item.id) ?? notFound("item_reference", item.id)) : item,
    );
    return [...earlier, ...items];
  }

  add(id: string, input: readonly Item[], output: readonly (Item & { id: string })[]): void {
    // Most agents send their whole history each turn. Equal items are shared, so that memory grows only by what is new.
    const shared = input.map((item, index) => {
      const earlier = this.#latest[index];
      return earlier && isDeepStrictEqual(earlier, item) ? earlier : item;
    });
    this.#latest = [...shared, ...output];
    this.#conversations.set(id, this.#latest);
    for (const item of output) this.#outputItems.set(item.id, item);
  }
}

function notFound(what: string, id: string): never {
  const why = "It must come from this rollout, and from a request that did not set store to false.";
  throw new RollpoolError("ENV_ERROR", `The ${what} ${JSON.stringify(id.slice(0, 100))} was not found. ${why}`);
}
