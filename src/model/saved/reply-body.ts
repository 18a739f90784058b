// A saved reply's body is the server's JSON, without any field that holds a key.
import { isObject, tryParseJson } from "../../core/json.js";
import { holdsSecret } from "../../core/redact.js";
import { readOutcome } from "../outcome.js";
import type { ModelReply } from "../reply.js";
import type { RequestBody } from "../request-body.js";

/** A server may echo the request's headers beside its answer. Returns null if the answer itself holds a key. */
export function withoutSecrets(body: string, secrets: readonly string[]): string | null {
  const mayHoldOne = secrets.some((secret) => secret !== "" && body.includes(JSON.stringify(secret).slice(1, -1)));
  if (!mayHoldOne) return body;
  const parsed = tryParseJson(body);
  if (!isObject(parsed)) return null;
  const safeFields = Object.entries(parsed).filter(([, value]) => !holdsSecret(value, secrets));
  return safeFields.some(([name]) => name === "choices") ? JSON.stringify(Object.fromEntries(safeFields)) : null;
}

/** Returns undefined if the body is no reply. */
export function readSavedBody(body: string, request: RequestBody): ModelReply | undefined {
  const outcome = readOutcome({ kind: "reply", status: 200, headers: {}, body }, request);
  return outcome.kind === "reply" ? outcome.reply : undefined;
}
