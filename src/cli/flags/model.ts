// The flags under "Model:" in --help, and the library options that they set.
import type { Command, Option } from "commander";
import type { JsonObject } from "../../core/json.js";
import type { Price } from "../../records/price.js";
import type { CallOptions, ModelChoice } from "../../run/options.js";
import type { TypedFlag } from "../evaluate/resume-command.js";
import { logNotice } from "../pool-log.js";
import { log } from "../terminal.js";
import { UsageError } from "../usage-error.js";
import { flag, jsonObject, number, type Reader, seconds, text, toMs, whole } from "./values.js";

export interface RetryFlags {
  maxRetries?: number;
  outageTimeout?: number;
  requestTimeout?: number;
}

export interface ModelFlags extends RetryFlags {
  model: string;
  matrix?: string[];
  /** No flag sets this. It keeps the provider's usual key from the server of an entry that names none. */
  sendsNoKey?: boolean;
  provider?: string;
  apiBaseUrl?: string[];
  apiKeyVar?: string;
  header?: Record<string, string>;
  maxTokens?: number;
  temperature?: number;
  samplingArgs?: JsonObject;
  /** The library checks what is in these two. */
  price?: Price;
  models?: Record<string, ModelChoice>;
  cache?: string | true;
}

// These three never repeat their value, since it may be a key.
const urls: Reader<string[]> = (given, refuse, previous = []) => {
  const all = given.split(/,(?=https?:\/\/)/i);
  return all.every((one) => /^https?:\/\//i.test(one) && URL.canParse(one))
    ? [...previous, ...all]
    : refuse("must be an http or https URL, such as http://127.0.0.1:8000/v1");
};

export const variable: Reader<string> = (given, refuse) =>
  /^[A-Za-z_]\w*$/.test(given) ? given : refuse("must be the name of an environment variable, and not the key itself");

const header: Reader<Record<string, string>> = (given, refuse, previous) => {
  const [, name, value] = /^\s*([^:\s]+)\s*:(.*)$/s.exec(given) ?? [];
  if (name === undefined || value === undefined) return refuse("must look like 'Name: value'");
  return { ...previous, [name]: value.trim() };
};

const modelNames: Reader<string[]> = (given, refuse, previous = []) => {
  const names = [...previous, ...given.split(",").map((name) => name.trim())];
  if (names.includes("")) return refuse("must be names with commas between them, such as a,b,c");
  const repeated = names.find((name, at) => names.indexOf(name) !== at);
  if (repeated === undefined) return names;
  return refuse(`has "${repeated}" twice. To run one model in two ways, give a plan a [[matrix]] entry for each`);
};

const temperature = number("a number of 0 or more", (value) => value >= 0);
export const MODELS_EXAMPLE = '{"judge": {"model": "my-judge", "client": {"baseUrl": "http://127.0.0.1:8000/v1"}}}';

export function modelsFlag(): Option {
  return flag(
    "--models <json>",
    "other models that the environment needs, such as a judge",
    jsonObject(MODELS_EXAMPLE),
  );
}

export function retryFlags(): Option[] {
  return [
    flag("--max-retries <n>", "further tries of one model call; turns waiting off (default: 4)", whole(0)),
    flag(
      "--outage-timeout <seconds>",
      "how long to wait for a server that is down or refusing (default: 600)",
      seconds,
    ),
    flag(
      "--request-timeout <seconds>",
      "a model call that is silent this long is tried again (default: 1200)",
      seconds,
    ),
  ];
}

export function retryOptions(flags: RetryFlags): CallOptions {
  return {
    maxModelRetries: flags.maxRetries,
    outageTimeoutMs: toMs(flags.outageTimeout),
    requestTimeoutMs: toMs(flags.requestTimeout),
    onNotice: logNotice,
  };
}

export function cacheFlag(): Option {
  return flag("--cache [dir]", "reuse model replies, kept in this folder or else in ~/.cache/rollpool/replies", text);
}

export function addModelFlags(command: Command, model: "required" | "optional" = "required"): void {
  command.optionsGroup("Model:");
  for (const option of [
    flag("-m, --model <name>", `${model}; baseline, without -b, is the scripted policy`, text),
    flag("--matrix <a,b,c>", "in place of -m, run these side by side, and end with a leaderboard", modelNames),
    flag("--provider <name>", "chat (the default), anthropic, responses, google, or an AI SDK package", text),
    flag("-b, --api-base-url <url>", "the server; repeat it to share the load (default: the provider's own)", urls),
    flag(
      "-k, --api-key-var <name>",
      "the variable that holds the key (default: the provider's, such as OPENAI_API_KEY)",
      variable,
    ),
    flag("--header <header>", "'Name: value', sent with each call; repeatable", header),
    flag("-t, --max-tokens <n>", "the most tokens in one reply", whole(1)),
    flag("-T, --temperature <number>", "the sampling temperature", temperature),
    flag("-S, --sampling-args <json>", "sent with each call; beats -t and -T", jsonObject('{"top_p": 0.9}')),
    flag(
      "--price <json>",
      "dollars a million tokens (default: the list price, if known)",
      jsonObject('{"input": 2, "cached_input": 0.5, "output": 8}'),
    ),
    modelsFlag(),
    ...retryFlags(),
    cacheFlag(),
  ])
    command.addOption(option);
}

/** Refuses -m beside --matrix, and says which of several -m flags counts. */
export function checkModelFlags({ matrix }: Pick<ModelFlags, "matrix">, typed: readonly TypedFlag[]): void {
  const given = typed.flatMap(({ option, value }) => (option.long === "--model" && value !== undefined ? value : []));
  const models = [...new Set([...given, ...(matrix ?? [])])];
  const advice = `use --matrix ${models.join(",")}`;
  if (given.length > 0 && matrix) throw new UsageError(`Give -m or --matrix, and not both. To run them all, ${advice}`);
  if (matrix || models.length < 2) return;
  log(
    `note: Only the last -m counts, so this runs ${given.at(-1)}. To run ${models.length > 2 ? "all" : "both"}, ${advice}`,
  );
}

export function samplingOf({ maxTokens, temperature, samplingArgs }: Omit<ModelFlags, "model">): JsonObject {
  const hasLimit = "max_completion_tokens" in { ...samplingArgs, ...Object(samplingArgs?.extra_body) };
  return {
    ...(maxTokens !== undefined && !hasLimit && { max_tokens: maxTokens }),
    ...(temperature !== undefined && { temperature }),
    ...samplingArgs,
  };
}

export function modelOptions(flags: ModelFlags): CallOptions {
  const { model, provider, apiBaseUrl: baseUrl, apiKeyVar, header: headers } = flags;
  const isScripted = model === "baseline" && baseUrl === undefined;
  const key = flags.sendsNoKey ? { apiKey: "" } : { apiKeyVar };
  return {
    model,
    client: isScripted ? undefined : { provider, baseUrl, headers, ...key },
    price: flags.price,
    models: flags.models,
    samplingArgs: samplingOf(flags),
    ...retryOptions(flags),
    cache: flags.cache,
  };
}
