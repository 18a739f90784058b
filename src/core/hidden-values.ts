// A value whose name only looks like a secret, such as `answer_token`, is never saved, but results may depend on it.
import { scryptSync } from "node:crypto";
import { canonicalJson, isObject, type Json, type JsonObject } from "./json.js";
import { isCredentialName, isHiddenValue, redactObject } from "./redact.js";

/** Each guess at the values costs about a tenth of a second. Runs store the check, so these may never change. */
const SCRYPT_COST = { N: 2 ** 14, r: 8, p: 2 };
/** The check is so short that one wrong guess in 65,536 fits it too, so it cannot single out a password. */
const CHECK_BYTES = 2;

/** Yields each hidden value with its path. Credentials are left out, since they may be rotated during a run. */
function* hiddenValuesIn(value: Json, path: readonly string[] = []): Generator<[path: string, value: Json]> {
  if (!isObject(value) && !Array.isArray(value)) return;
  for (const [key, item] of Object.entries(value)) {
    if (!isHiddenValue(key, item)) yield* hiddenValuesIn(item, [...path, key]);
    else if (!isCredentialName(key)) yield [[...path, key].join("."), item];
  }
}

/** The paths of the values that `checkOfHiddenValues` covers. The object may already be redacted. */
export function hiddenNames(object: JsonObject): string[] {
  return Array.from(hiddenValuesIn(object), ([path]) => path);
}

/**
 * Four hex digits that change when a hidden value does, or null if there is none. The salt is the rest of the object,
 * and not random, because shards and hosts must arrive at the same check by themselves.
 */
export function checkOfHiddenValues(object: JsonObject): string | null {
  const hidden = [...hiddenValuesIn(object)];
  if (hidden.length === 0) return null;
  const salt = `rollpool hidden values ${canonicalJson(redactObject(object))}`;
  return scryptSync(canonicalJson(Object.fromEntries(hidden)), salt, CHECK_BYTES, SCRYPT_COST).toString("hex");
}

/** Release 0.1.0 made no check, so then nothing is known to differ. */
export function checksDiffer(before: string | null | undefined, now: string | null | undefined): boolean {
  return Boolean(before && now) && before !== now;
}
