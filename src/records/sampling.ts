import { RollpoolError } from "../core/errors.js";
import { isObject, type JsonObject, toJson } from "../core/json.js";
import { type MessageText, option, words } from "../core/wording.js";

/** The keys of a request that sampling arguments may not set, each with where it is set instead. */
const SET_ELSEWHERE = {
  model: words`Use ${option("model", "the model option")}.`,
  messages: "The environment makes the messages.",
  tools: "Give the environment its tools.",
};

/** Returns a checked copy, with `extra_body` merged in as the OpenAI SDK for Python does. */
export function readSamplingArgs(given: unknown): JsonObject {
  const refuse = (why: MessageText): RollpoolError =>
    new RollpoolError("INVALID_OPTIONS", words`${option("samplingArgs")} ${why}`);
  const copy = toJson(given ?? {}, "samplingArgs");
  if (!isObject(copy)) throw refuse("must be an object.");
  const { extra_body: extra = null, ...rest } = copy;
  if (extra !== null && !isObject(extra)) throw refuse("must have an object as its extra_body.");
  const merged = { ...rest, ...extra };
  for (const [key, advice] of Object.entries(SET_ELSEWHERE)) {
    if (key in merged) throw refuse(words`cannot set "${key}". ${advice}`);
  }
  if ((merged.n ?? 1) !== 1) throw refuse(words`cannot set "n". Use ${option("rolloutsPerExample")}.`);
  return merged;
}

/**
 * Lays a call's sampling arguments over the environment's. A null removes that argument. The token limit has two
 * names, and setting either one replaces both.
 */
export function mergeSamplingArgs(base: JsonObject, overlay: JsonObject): JsonObject {
  const merged = { ...base, ...clearedLimit(overlay), ...overlay };
  return Object.fromEntries(Object.entries(merged).filter(([, value]) => value !== null));
}

/** The arguments of `base` that `overlay` leaves alone. */
export function withoutOverridden(base: JsonObject, overlay: JsonObject): JsonObject {
  const overridden = { ...clearedLimit(overlay), ...overlay };
  return Object.fromEntries(Object.entries(base).filter(([key]) => !Object.hasOwn(overridden, key)));
}

/** Joins two overlays into one that does what both would, in this order. It keeps their nulls. */
export function stackOverrides(earlier: JsonObject, later: JsonObject): JsonObject {
  return { ...withoutOverridden(earlier, later), ...later };
}

function clearedLimit(overlay: JsonObject): JsonObject {
  const setsLimit = "max_tokens" in overlay || "max_completion_tokens" in overlay;
  return setsLimit ? { max_tokens: null, max_completion_tokens: null } : {};
}
