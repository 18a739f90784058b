// The flags that a host shares with a node, or with its clients.
import type { Command } from "commander";
import { BUILT_IN_PROVIDERS } from "../../model/providers/built-in.js";
import type { AllowedModel } from "../../serve/core/options.js";
import { variable } from "./model.js";
import { flag, number, type Reader } from "./values.js";

/** What follows the last `=` is a variable, unless that `=` belongs to the URL's own query. */
const allowedModel: Reader<AllowedModel[]> = (given, refuse, previous = []) => {
  const [, head = "", name] = /^(.*)=([^=&]*)$/s.exec(given) ?? [];
  const hasVariable = name !== undefined && !/[?&][^=]*$/.test(head);
  const server = readServer(hasVariable ? head : given);
  if (server === undefined) {
    return refuse(
      "must be URL or URL=KEY_VAR, such as https://api.openai.com/v1=OPENAI_API_KEY, or a provider, such as anthropic or anthropic:URL=KEY_VAR",
    );
  }
  return [...previous, { ...server, apiKeyVar: hasVariable ? variable(name, refuse, undefined) : undefined }];
};

/** Reads `URL`, `PROVIDER:URL` or `PROVIDER`. */
function readServer(text: string): AllowedModel | undefined {
  if (BUILT_IN_PROVIDERS.has(text) || /^@[^:]+$|^[\w-]*provider[\w-]*$/.test(text)) return { provider: text };
  const [, provider, baseUrl] = /^(?:([^:]+):)?(https?:\/\/.*)$/is.exec(text) ?? [];
  return baseUrl !== undefined && URL.canParse(baseUrl) ? { provider, baseUrl } : undefined;
}

export function addAllowModelFlag(command: Command): void {
  const description = "a server that is called from here, as URL, PROVIDER or PROVIDER:URL, with that key; repeatable";
  command.addOption(flag("--allow-model <url[=KEY_VAR]>", description, allowedModel));
}

export function addTokenFlag(command: Command): void {
  command.addOption(
    flag("--token-var <name>", "the variable that holds the host's token (default: ROLLPOOL_TOKEN)", variable),
  );
}

export function addDrainFlag(command: Command): void {
  const seconds = number("a number of seconds from 0 to 86400", (value) => value >= 0 && value <= 86_400);
  command.addOption(flag("--drain-timeout <seconds>", "how long a shutdown lets work finish (default: 30)", seconds));
}
