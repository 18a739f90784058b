import { RollpoolError } from "../../core/errors.js";
import { option, words } from "../../core/wording.js";
import { callOptionsSchema } from "../../run/options.js";
import { routeModels } from "../../run/routes.js";
import type { Host, Protocol } from "../core/host.js";
import type { ServerSettings } from "../core/options.js";
import { PrimeRlProtocol } from "./protocol.js";
import { RouterSocket } from "./socket.js";

/** Binds the socket, before any worker starts. Requests wait in it until `primeRlProtocol` reads them. */
export async function bindPrimeRl(address: string, settings: ServerSettings): Promise<RouterSocket> {
  if (settings.allowModels.length === 0) {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      words`${option("primeRl")} needs ${option("allowModels")} with the URL of prime-rl's model server, such as http://localhost:8000/v1.`,
    );
  }
  return RouterSocket.bind(address, settings);
}

/** Throws for an environment of which every episode would fail, or be scored wrongly. */
export function primeRlProtocol(host: Host, socket: RouterSocket): Protocol {
  const { pool, settings } = host;
  if (pool.info.scores_groups) {
    throw new RollpoolError(
      "INVALID_ENV",
      `The environment "${pool.info.env_id}" scores a group's rollouts together (scoreGroup, or reward functions that take a list of completions), and prime-rl asks for each rollout alone. Score each by itself, or train from a feed.`,
    );
  }
  // This refuses an environment whose judge the operator has not named.
  routeModels(pool, callOptionsSchema.parse({ models: settings.models }), "others");
  return new PrimeRlProtocol(host, socket);
}
