import { resolve } from "node:path";
import { cacheFolder } from "../core/cache-home.js";
import { RollpoolError, textProperty } from "../core/errors.js";
import { redactUrls } from "../core/redact.js";
import {
  type CacheSettings,
  type CallSettings,
  CHAT,
  type ModelRoute,
  providerOf,
  secretsOf,
} from "../records/call.js";
import { POLICY } from "../records/summary.js";
import type { CheckedCall } from "./options.js";

/** What workers need to reuse a call's replies. Refuses a model whose server has no name to file them under. */
export function cacheSettings(
  { cache, client, models, modelRevision }: CheckedCall & { modelRevision?: string },
  settings: Pick<CallSettings, "policy" | "replicas" | "models">,
): CacheSettings {
  const endpoints = Object.entries(settings.models).map(([name, route]) => [
    name,
    endpointOf(route, `models.${name}.client`),
  ]);
  if (settings.policy && settings.policy !== "baseline") {
    const servers = [settings.policy, ...settings.replicas].map((route) => endpointOf(route, "client"));
    endpoints.push([POLICY, JSON.stringify([servers.sort(), modelRevision ?? null])]);
  }
  return {
    dir: typeof cache === "string" ? resolve(cache) : cacheFolder("replies"),
    endpoints: Object.fromEntries(endpoints),
    secrets: callersSecrets({ client, models }, settings),
  };
}

/** A call's keys, with those that only the caller's own clients hold. */
export function callersSecrets(
  { client, models }: Pick<CheckedCall, "client" | "models">,
  settings: Pick<CallSettings, "policy" | "replicas" | "models">,
): string[] {
  const clients = [client, ...Object.values(models).map((choice) => choice.client)];
  return [...secretsOf(settings), ...clients.flatMap((one) => textProperty(one, "apiKey") ?? [])];
}

/** One spelling for each server, which stays the same when its key changes. */
function endpointOf(route: ModelRoute, name: string): string {
  const provider = providerOf(route);
  if (provider === CHAT) return addressOf(route, name);
  return route.base_url === null ? provider : `${provider} ${addressOf(route, name)}`;
}

function addressOf({ base_url }: ModelRoute, name: string): string {
  if (!base_url) {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      `${name} has no baseURL, so cache cannot tell its replies from another server's. Give the object a baseURL property that names its server, or leave cache out.`,
    );
  }
  if (!/^https?:/i.test(base_url) || !URL.canParse(base_url)) return base_url;
  const { origin, pathname, search } = new URL(base_url);
  return redactUrls(origin + pathname.replace(/(\/chat\/completions)?\/*$/, "") + search);
}
