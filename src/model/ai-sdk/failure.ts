import { causeOf, messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { isObject, tryParseJson } from "../../core/json.js";
import { isSecretName, redactText } from "../../core/redact.js";
import { fieldsOf } from "./reply.js";

/** Named as in the OpenAI SDK, which is how the relay knows that it is worth another try. */
class APIConnectionError extends Error {}

const BROKEN_REPLY = /^AI_(InvalidResponseData|EmptyResponseBody|JSONParse|TypeValidation)Error$/;
/** The words of servers that have no OpenAI error codes. */
const OVERFLOW = /input token count.{0,30} exceeds|input is too long|maximum prompt length|exceed context limit/i;
const BAD_KEY = /API key not valid|API key expired|incorrect API key/i;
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

  // A provider that does not know the form of an error's body reports only the status text.
  const text = String(first("responseBody") ?? "");
  const parsed = tryParseJson(text);
  const body = fieldsOf(Array.isArray(parsed) ? parsed[0] : parsed);
  const error = isObject(body.error) ? body.error : body;
  const said = [error.message, error.detail, body.error].find((one) => typeof one === "string");
  const detail = hide(said ?? (status >= 400 && text ? text : messageOf(thrown)));
  return Object.assign(new Error(detail), {
    status: status === 400 && BAD_KEY.test(detail) ? 401 : status,
    code: OVERFLOW.test(detail) ? "context_length_exceeded" : error.code,
    type: error.type,
    headers: first("responseHeaders"),
  });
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
