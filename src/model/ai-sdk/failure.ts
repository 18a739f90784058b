import { causeOf, messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { isObject, type Json, parseJson, tryParseJson } from "../../core/json.js";
import { isSecretName, redactText } from "../../core/redact.js";
import { errorIn, readErrorBody } from "../failures/error-body.js";
import { fieldsOf } from "./reply.js";

/** Named as in the OpenAI SDK, which is how the relay knows that it is worth another try. */
class APIConnectionError extends Error {}

const BROKEN_REPLY = /^AI_(InvalidResponseData|EmptyResponseBody|JSONParse|TypeValidation)Error$/;
const KEY_SHAPED = /(?<=\bBearer )[\w.~+/=-]{12,}|\b(sk-|xai-|gsk_|vck_|AIza)[\w-]{12,}/g;

/**
 * A provider's error in the shape of the OpenAI SDK's, which the relay reads. The original is not kept as its cause,
 * since it holds the request and perhaps the key.
 */
export async function toClientError(thrown: unknown, model: object): Promise<Error> {
  const secrets = await secretsOf(model);
  const hide = (text: string): string => redactText(text, secrets).replace(KEY_SHAPED, "[redacted]");
  const message = hide(messageOf(thrown));
  const name = textProperty(thrown, "name") ?? "";
  if (name === "AI_LoadAPIKeyError") return new RollpoolError("MODEL_AUTH", message);

  // A gateway wraps the error of the call, and a call wraps that of its socket.
  const chain: Record<string, unknown>[] = [];
  for (let link = thrown; isObject(link) && chain.length < 6; link = causeOf(link)) chain.push(link);
  const first = (key: string): unknown => chain.find((link) => link[key] !== undefined)?.[key];
  const status = first("statusCode");
  if (typeof status !== "number") {
    const retryable = first("isRetryable") === true || BROKEN_REPLY.test(name);
    return Object.assign(retryable ? new APIConnectionError(message) : new Error(message), { code: first("code") });
  }

  // A provider knows only its own API's form of error, so the body is passed on whole, to be read like any other.
  const body = sentError(status, String(first("responseBody") ?? "")) ?? messageOf(thrown);
  const error = hideIn(errorIn(body), hide);
  const { code, type } = fieldsOf(error);
  const said = readErrorBody(status, error).message;
  return Object.assign(new Error(said), { status, code, type, error, headers: first("responseHeaders") });
}

/** Undefined if the server sent no error, as when the provider could not read a reply. */
function sentError(status: number, text: string): Json | undefined {
  const body = tryParseJson(text);
  if (status >= 400) return body ?? (text || undefined);
  return isObject(body) && (body.error || body.object === "error") ? body : undefined;
}

function hideIn(value: Json, hide: (text: string) => string): Json {
  return parseJson(JSON.stringify(value, (_, item: unknown) => (typeof item === "string" ? hide(item) : item)));
}

/**
 * The specification does not show a model's key. The official providers keep their headers in `config`, and
 * middleware hides that, so the variables that a key may have come from count too.
 */
async function secretsOf(model: object): Promise<string[]> {
  const { headers } = fieldsOf(fieldsOf(model).config);
  let sent: unknown;
  try {
    sent = await (typeof headers === "function" ? headers() : headers);
  } catch {
    // It throws when there is no key, and then there is none to hide.
  }
  return [...Object.entries(fieldsOf(sent)), ...Object.entries(process.env)].flatMap(([name, value]) =>
    typeof value === "string" && isSecretName(name) ? value.replace(/^(Bearer|Basic) /i, "") : [],
  );
}
