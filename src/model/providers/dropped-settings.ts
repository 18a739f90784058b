// Finds the settings of a request that did not reach the server as they were given.
import { fieldsOf } from "../ai-sdk/reply.js";
import { otherSettingsOf } from "../ai-sdk/request.js";
import type { PreparedRequest } from "./adapter.js";

/** The names in a chat request of those AI SDK options that are not simply the same words in camelCase. */
const CHAT_NAMES = new Map([
  ["maxOutputTokens", "max_tokens"],
  ["stopSequences", "stop"],
]);

/** A sentence for each setting, by the setting's name. */
export function droppedSettings(
  provider: string,
  { request, ownChoices = [] }: PreparedRequest,
  result: unknown,
  sentBody: string,
): Record<string, string> {
  const dropped = new Map<string, string>();
  const describe = (name: string): string => `The provider "${provider}" did not send ${name} as it was given.`;

  // A package warns only of the AI SDK's own options, and drops any other setting that it does not know.
  const others = [...otherSettingsOf(request).map(([name]) => name), "top_k", "reasoning_effort"];
  for (const name of others) {
    const isSet = request[name] !== undefined && request[name] !== null && request[name] !== false;
    const isSent = sentBody.includes(`"${name}":`) || sentBody.includes(`"${camelCase(name)}":`);
    if (isSet && !isSent) dropped.set(name, describe(name));
  }
  if (request.parallel_tool_calls === false && !sentBody.includes('"parallel_tool_calls":')) {
    dropped.set("parallel_tool_calls", describe("parallel_tool_calls"));
  }

  const { warnings } = fieldsOf(result);
  for (const warning of Array.isArray(warnings) ? warnings : []) {
    const { feature, setting, details, message } = fieldsOf(warning);
    const option = feature ?? setting;
    if (typeof option !== "string") {
      dropped.set("request", `The provider "${provider}" warns: ${message ?? details ?? JSON.stringify(warning)}`);
    } else if (!ownChoices.includes(option)) {
      const name = CHAT_NAMES.get(option) ?? snakeCase(option);
      dropped.set(name, details ? `${describe(name)} It says: ${details}` : describe(name));
    }
  }
  return Object.fromEntries(dropped);
}

function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** A name that is not one word in camelCase, such as a path into `providerOptions`, stays as it is. */
function snakeCase(name: string): string {
  return /^[a-zA-Z]+$/.test(name) ? name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`) : name;
}
