import { isObject, type Json, type JsonObject } from "./json.js";
import { Wording, withMessage, wordingOf } from "./wording.js";

const REDACTED = "[redacted]";
const SECRET_ENDING =
  /(^|_)(apikey|(api|access|secret|private|subscription|auth)_key|secret|token|password|passwd|authorization|auth|cookie|credentials?)$/;
/** A tokenizer's special tokens are no secret, and a resumed run must see them change. */
const TOKENIZER_TOKEN = /(^|_)(stop|start|end|eos|bos|pad|unk|sep|mask|think)_token$/;
/** Replacing a placeholder key such as "x" or "EMPTY" would only garble messages. */
const MIN_SECRET_LENGTH = 6;

export function isSecretName(name: string): boolean {
  const words = name
    .replace(/([a-z0-9])([A-Z])/g, "$1_$2")
    .replace(/[- ]/g, "_")
    .toLowerCase();
  return SECRET_ENDING.test(words) && !TOKENIZER_TOKEN.test(words);
}

/** Hides the user information and secret query values of each URL in a text. */
export function redactUrls(text: string): string {
  return text.replace(/:\/\/[^\s"'<>]+/g, (url) =>
    url
      .replace(/^:\/\/[^/?#]*@/, `://${REDACTED}@`)
      .replace(/([?&])([^=&#]+)=[^&#]*/g, (pair, mark: string, name: string) =>
        isSecretName(name) || /^(key|code|sig)$|signature$/i.test(name) ? `${mark}${name}=${REDACTED}` : pair,
      ),
  );
}

export function redactObject(object: JsonObject): JsonObject {
  const hidden = (key: string, value: Json): boolean =>
    value !== null && typeof value !== "boolean" && isSecretName(key);
  return Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key, hidden(key, value) ? REDACTED : redactValue(value)]),
  );
}

function redactValue(value: Json): Json {
  if (typeof value === "string") return redactUrls(value);
  if (Array.isArray(value)) return value.map(redactValue);
  return isObject(value) ? redactObject(value) : value;
}

/** The texts that `redactObject` hides by name, to keep them out of messages too. */
export function secretsIn(value: Json, secret = false): string[] {
  if (typeof value === "string") return secret ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((item) => secretsIn(item, secret));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, item]) => secretsIn(item, secret || isSecretName(key)));
}

/** Whether any part of a value was hidden before it was saved. */
export function isRedacted(value: Json): boolean {
  return JSON.stringify(value).includes(REDACTED);
}

export function holdsSecret(value: Json, secrets: readonly string[]): boolean {
  if (typeof value === "string")
    return secrets.some((secret) => secret.length >= MIN_SECRET_LENGTH && value.includes(secret));
  return typeof value === "object" && Object.values(value ?? {}).some((item) => holdsSecret(item, secrets));
}

/** Servers echo keys in their errors, and environments print them. */
export function redactText(text: string, secrets: Iterable<string>): string {
  let clean = text;
  for (const secret of secrets) if (secret.length >= MIN_SECRET_LENGTH) clean = clean.replaceAll(secret, REDACTED);
  return redactUrls(clean);
}

/** Takes secrets out of an error's message, the message's parts and its stack, in place. */
export function redactError(error: Error, secrets: readonly string[]): void {
  const message = redactText(error.message, secrets);
  const parts = wordingOf(error).parts.map((part) => ({
    ...part,
    text: redactText(part.text, secrets),
    ...(part.value !== undefined && { value: redactText(part.value, secrets) }),
  }));
  const wording = new Wording(parts);
  // A secret that spans two parts is found only in the whole message, and then the parts are dropped.
  withMessage(error, String(wording) === message ? wording : message);
  error.stack &&= redactText(error.stack, secrets);
}
