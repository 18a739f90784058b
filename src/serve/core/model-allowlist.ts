import { type NetworkRoute, serverName } from "../../backend/protocol/network.js";
import { RollpoolError } from "../../core/errors.js";
import type { HttpRoute, ModelRoute } from "../../records/call.js";
import { httpRoute } from "../../run/http-route.js";
import type { AllowedModel } from "./options.js";

/** The model servers that the operator lets this machine call, each with the operator's own key. */
export class ModelAllowlist {
  readonly #whenNotAllowed: "refuse" | "relay";
  readonly #routes = new Map<string, HttpRoute>();

  /** A cluster's client cannot know which node will run a group, so a node relays a call that a host would refuse. */
  constructor(allowed: readonly AllowedModel[], whenNotAllowed: "refuse" | "relay" = "refuse") {
    this.#whenNotAllowed = whenNotAllowed;
    for (const { provider, baseUrl, apiKeyVar } of allowed) {
      // A provider that is named without a URL gets its own key. A URL gets only the key that is named with it.
      const key = apiKeyVar === undefined && baseUrl !== undefined ? { apiKey: "" } : { apiKeyVar };
      const route = httpRoute({ provider, baseUrl, ...key }, "", 0, "allowModels");
      this.#routes.set(serverName(route), route);
    }
  }

  /** The `serverName` of each server that this machine calls itself. */
  get baseUrls(): string[] {
    return [...this.#routes.keys()];
  }

  /**
   * Turns the route that a client asked for into the one that this machine's workers will use. The client's words only
   * pick one of the operator's routes, so no package is ever loaded because a client named it.
   */
  route({ via, ...route }: NetworkRoute): ModelRoute {
    if (via === "relay") return { via, ...route };
    const allowed = this.#routes.get(route.base_url ?? "");
    if (allowed) return { ...allowed, model: route.model, max_retries: route.max_retries };
    if (this.#whenNotAllowed === "relay") return { via: "relay", ...route };
    throw new RollpoolError("HOST_REFUSED", "The operator has not allowed that model's URL.");
  }
}
