import { z } from "zod";
import { modelAddress, type NetworkRoute, settingsSchema } from "../../backend/protocol/network.js";
import { RollpoolError } from "../../core/errors.js";
import { toJson, tryParseJson } from "../../core/json.js";
import type { Limits } from "../../core/limits.js";
import { validate, wholeNumber } from "../../core/validation.js";
import type { EnvInfo } from "../../records/backend.js";
import type { CallSettings, HttpRoute, ModelRoute } from "../../records/call.js";
import type { Member } from "../../records/group-request.js";
import { checkRow } from "../../records/input.js";
import { toMessages } from "../../records/messages.js";
import { readSamplingArgs } from "../../records/sampling.js";
import { httpRoute } from "../../run/http-route.js";
import type { AllowedModel } from "./options.js";

const membersSchema = z
  .array(
    z.object({
      position: wholeNumber(0),
      row: z.unknown(),
      anonymous: z.boolean().optional(),
      completion: z.unknown().optional(),
    }),
  )
  .min(1)
  .max(65_536);

/** Checks what a client sends before a worker, which trusts its pool, sees any of it. */
export class Inbound {
  readonly #otherwise: "refuse" | "relay";
  readonly #routes = new Map<string, HttpRoute>();

  /** A cluster's caller cannot know which node will run a group, so a node relays what it was not allowed. */
  constructor(allowed: readonly AllowedModel[], otherwise: "refuse" | "relay" = "refuse") {
    this.#otherwise = otherwise;
    for (const { baseUrl, apiKeyVar } of allowed) {
      const client = apiKeyVar === undefined ? { baseUrl, apiKey: "" } : { baseUrl, apiKeyVar };
      const route = httpRoute(client, "", 0, "allowModels");
      this.#routes.set(modelAddress(baseUrl), route);
    }
  }

  /** The base URLs that this machine calls itself. */
  get allowedModels(): string[] {
    return [...this.#routes.keys()];
  }

  settings(text: string, info: EnvInfo, { maxDepth }: Limits): CallSettings {
    const parsed = toJson(tryParseJson(text), "A call's settings", maxDepth + 2);
    const { policy, models, ...rest } = validate(settingsSchema, parsed, "PROTOCOL_ERROR", "A call's settings");
    const named = Object.entries(models).filter(([name]) => info.models.includes(name));
    return {
      ...rest,
      sampling_overrides: readSamplingArgs(rest.sampling_overrides),
      policy: policy === null || policy === "baseline" ? policy : this.route(policy),
      replicas: rest.replicas.map((route) => this.route(route)),
      models: Object.fromEntries(named.map(([name, route]) => [name, this.route(route)])),
    };
  }

  route({ via, ...route }: NetworkRoute): ModelRoute {
    if (via === "relay") return { via, ...route };
    const allowed = this.#routes.get(route.base_url ?? "");
    if (!allowed && this.#otherwise === "relay") return { via: "relay", ...route };
    if (!allowed) throw new RollpoolError("HOST_REFUSED", "The operator has not allowed that model's URL.");
    return { ...allowed, model: route.model, max_retries: route.max_retries };
  }
}

/** A group's inputs, checked and hashed again. They are to be scored if they have completions, and otherwise played. */
export function readMembers(text: string, limits: Limits): { kind: "play" | "score"; members: Member[] } {
  const given = validate(membersSchema, tryParseJson(text), "INVALID_INPUT", "A group's inputs");
  const kind = given.some(({ completion }) => completion !== undefined) ? "score" : "play";
  const members = given.map((member): Member => {
    const { position, anonymous } = member;
    const { row, hash } = checkRow(member.row, position, `inputs[${position}]`, limits);
    if (kind === "play") return { position, row, hash, anonymous };
    const completion = toMessages(member.completion, "assistant", `completions[${position}]`, limits.maxDepth);
    return { position, row, hash, completion };
  });
  return { kind, members };
}
