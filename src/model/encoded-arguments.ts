import { isObject, tryParseJson } from "../core/json.js";

/**
 * Some servers encode a tool call's arguments as JSON although they are JSON text already. This undoes that.
 * Any other text is returned as it is, since a mistake in it is the model's own.
 */
export function withoutExtraEncoding(text: string): string {
  if (!text.trimStart().startsWith('"')) return text;
  const inner = tryParseJson(text);
  if (typeof inner !== "string") return text;
  const decoded = withoutExtraEncoding(inner);
  const isArguments = decoded.trim() === "" || isObject(tryParseJson(decoded));
  return isArguments ? decoded : text;
}
