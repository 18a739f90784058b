// Reads the many shapes of an error's body into one.
import { isObject, type Json, type JsonObject, tryParseJson } from "../../core/json.js";

export interface ErrorBody {
  /** The HTTP status. For an error inside a 200, it is the status that the error itself gives. */
  status: number;
  /** The `code` and `type` of the outermost error. These never hold text from the request. */
  codes: string[];
  /** What the server said. If a gateway passed on a provider's error, this is the provider's message. */
  message: string;
  /** The message, after what the gateway said, if there was one. */
  shown: string;
  /** The whole error as text, for the facts that some APIs put beside the message. */
  text: string;
}

/** A server may send back a whole request in its error. Its own words come long before this many characters. */
const MAX_READ_LENGTH = 20_000;
const MAX_NESTING = 5;
/** An error in a stream has no status of its own, so these codes stand for one. */
const STATUS_OF_CODE = new Map([
  ["rate_limit_error", 429],
  ["rate_limit_exceeded", 429],
  ["overloaded_error", 529],
]);

export function readErrorBody(httpStatus: number, body: Json): ErrorBody {
  const error = errorIn(body);
  const fields = isObject(error) ? error : {};
  const metadata = isObject(fields.metadata) ? fields.metadata : {};
  const codes = [fields.code, fields.type].filter((code) => typeof code === "string");
  // OpenRouter marks a prompt that its moderation blocked only by this field.
  if ("flagged_input" in metadata) codes.push("flagged_input");

  const said = messageIn(error);
  // OpenRouter says only "Provider returned error", and puts the provider's own body in `raw`.
  const cause = metadata.raw ? messageIn(metadata.raw) : "";
  const provider = typeof metadata.provider_name === "string" ? ` (${metadata.provider_name})` : "";
  return {
    status: httpStatus >= 400 ? httpStatus : statusIn(fields, codes),
    codes,
    message: cause || said,
    shown: cause ? `${said}${provider}: ${cause}` : said,
    text: asText(error),
  };
}

/** The error may be the body itself, under `error`, or in a list, as Gemini sends it. */
export function errorIn(body: Json): Json {
  let error = body;
  for (let depth = 0; depth < MAX_NESTING; depth++) {
    if (Array.isArray(error)) error = error[0] ?? null;
    else if (isObject(error) && isObject(error.error)) error = error.error;
    else break;
  }
  return error;
}

/** A gateway may put a provider's whole body, as JSON text, where a message belongs. */
function messageIn(body: Json, depth = 0): string {
  const parsed = typeof body === "string" && /^\s*[[{]/.test(body) ? tryParseJson(body) : body;
  const error = errorIn(parsed ?? body);
  const said = isObject(error) ? error.message || error.error || error.detail : undefined;
  if (typeof said === "string" && depth < MAX_NESTING) return messageIn(said, depth + 1);
  return asText(said || body);
}

function asText(value: Json): string {
  return (typeof value === "string" ? value : JSON.stringify(value)).trim().slice(0, MAX_READ_LENGTH);
}

function statusIn(fields: JsonObject, codes: readonly string[]): number {
  const numbers = [fields.code, fields.status, fields.status_code].map(Number);
  const named = codes.flatMap((code) => STATUS_OF_CODE.get(code) ?? []);
  return [...numbers, ...named].find((status) => status >= 400 && status < 600) ?? 500;
}
