import { isObject, type Json, type JsonObject } from "./json.js";
import { Wording, withMessage, wordingOf } from "./wording.js";

const REDACTED = "[redacted]";
const SECRET_ENDING =
  /(^|_)(apikey|(api|access|secret|private|subscription|auth)_key|secret|token|password|passwd|authorization|auth|cookie|credentials?)$/;
/** A tokenizer's special tokens are not secrets. If they were hidden, resuming could not notice that one changed. */
const TOKENIZER_TOKEN = /(^|_)(stop|start|end|eos|bos|pad|unk|sep|mask|think)_token$/;
/** These are credentials beyond doubt. Any other secret, token or password may as well be part of a task. */
const CREDENTIAL_ENDING =
  /(^|_)(apikey|(api|access|private|subscription|auth)_key|(api|access|auth|bearer|refresh|session|hf|hub|github)_token|(api|client)_secret|authorization|auth|cookie|credentials?)$/;
/** Replacing a placeholder key such as "x" or "EMPTY" would only garble messages. */
const MIN_SECRET_LENGTH = 6;

/** Whether a key, a header or a variable is named like a secret, in any of the usual spellings. */
export function isSecretName(name: string): boolean {
  const snakeCase = toSnakeCase(name);
  return SECRET_ENDING.test(snakeCase) && !TOKENIZER_TOKEN.test(snakeCase);
}

export function isCredentialName(name: string): boolean {
  return CREDENTIAL_ENDING.test(toSnakeCase(name));
}

function toSnakeCase(name: string): string {
  return name
    .replace(/([a-z0-9])([A-Z])/g, "$1_$2")
    .replace(/[- ]/g, "_")
    .toLowerCase();
}

/** Whether `redactObject` hides the whole of this value. */
export function isHiddenValue(key: string, value: Json): boolean {
  return value !== null && typeof value !== "boolean" && isSecretName(key);
}

/** The values of this process's variables that are named like secrets. */
export function secretVariables(): string[] {
  return Object.entries(process.env).flatMap(([name, value]) => (value && isSecretName(name) ? value : []));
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

/** Copies an object, hiding each value whose key is named like a secret, and the secrets in each URL. */
export function redactObject(object: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key, isHiddenValue(key, value) ? REDACTED : redactValue(value)]),
  );
}

function redactValue(value: Json): Json {
  if (typeof value === "string") return redactUrls(value);
  if (Array.isArray(value)) return value.map(redactValue);
  return isObject(value) ? redactObject(value) : value;
}

/** Lists the strings that `redactObject` hides by name, so that they can be kept out of messages too. */
export function secretsIn(value: Json, underSecretKey = false): string[] {
  if (typeof value === "string") return underSecretKey ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((item) => secretsIn(item, underSecretKey));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, item]) => secretsIn(item, underSecretKey || isSecretName(key)));
}

/** Whether any part of a value was hidden before it was saved. */
export function isRedacted(value: Json): boolean {
  return JSON.stringify(value).includes(REDACTED);
}

/** Whether any string inside `value` contains one of the secrets. */
export function holdsSecret(value: unknown, secrets: readonly string[]): boolean {
  if (typeof value === "string") {
    return secrets.some((secret) => secret.length >= MIN_SECRET_LENGTH && value.includes(secret));
  }
  return typeof value === "object" && Object.values(value ?? {}).some((item) => holdsSecret(item, secrets));
}

/** Returns JSON data itself if it holds none of the secrets, and otherwise a copy in which they are hidden. */
export function withoutSecrets<T>(data: T, secrets: readonly string[]): T {
  if (secrets.length === 0 || !holdsSecret(data, secrets)) return data;
  const hide = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? redactText(value, secrets) : value;
  return JSON.parse(JSON.stringify(data, hide));
}

/** Hides secrets in a message, which may hold one because servers echo keys and environments print them. */
export function redactText(text: string, secrets: Iterable<string>): string {
  let clean = text;
  for (const secret of secrets) {
    if (secret.length >= MIN_SECRET_LENGTH) clean = clean.replaceAll(secret, REDACTED);
  }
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

/**
 * Shortens a text that has yet to be redacted. A word that the cut would split is left out whole, since it may be a
 * key, and half a key would not be recognised.
 */
export function cutBeforeRedacting(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const kept = text.slice(0, maxLength);
  const lastBreak = Array.from(kept.matchAll(/[^\w.~+/=-]/g)).at(-1);
  return kept.slice(0, lastBreak ? lastBreak.index + 1 : 0);
}
