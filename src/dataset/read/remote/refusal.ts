// What a server's refusal of a download means.
import { isObject, tryParseJson } from "../../../core/json.js";
import { redactText } from "../../../core/redact.js";
import type { Reply } from "./fetcher.js";

/** The server could not be reached or was in trouble, so another try may work. */
export class Unavailable extends Error {}

/** The server wants fewer requests. */
export class RateLimited extends Unavailable {
  /** How long the server asks to be left alone, or 0 if it does not say. */
  readonly waitMs: number;

  constructor(message: string, waitMs: number) {
    super(message);
    this.waitMs = waitMs;
  }
}

/** The server refused the request, so another try would not help. */
export class StatusError extends Error {
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

const MAX_BODY_BYTES = 16_384;
const MAX_QUOTE_LENGTH = 500;

/** `quote` is the server's own explanation, or empty. */
export function refusalOf({ status, headers }: Reply, host: string, quote: string): Error {
  const message = `${host} answered with status ${status}${quote ? `: "${quote}"` : ""}.`;
  if (status === 429) return new RateLimited(message, askedWaitMs(headers));
  return status >= 500 || status === 408 ? new Unavailable(message) : new StatusError(message, status);
}

/** The longest wait that the headers ask for. */
function askedWaitMs(headers: Reply["headers"]): number {
  const retryAfter = headers.get("retry-after") ?? "";
  const seconds = Number(retryAfter);
  const waitsMs = [Number.isNaN(seconds) ? Date.parse(retryAfter) - Date.now() : seconds * 1000];
  // RateLimit lists quotas such as "api";r=0;t=55, where r requests remain until the quota resets in t seconds.
  for (const quota of (headers.get("ratelimit") ?? "").split(",")) {
    const isUsedUp = /;\s*r\s*=\s*0\b/.test(quota);
    if (isUsedUp) waitsMs.push(Number(/;\s*t\s*=\s*(\d+)/.exec(quota)?.[1]) * 1000);
  }
  return Math.max(0, ...waitsMs.filter(Number.isFinite));
}

/** The Hub's explanation of a refusal, as one line without the token. It is empty if there is none. */
export async function quoteHub(reply: Reply, token: string | undefined): Promise<string> {
  // The body comes first, because a header cannot hold every character.
  const said = (await explanationInBody(reply)) || (reply.headers.get("x-error-message") ?? "");
  const line = redactText(said, token ? [token] : []).replace(/[\p{Cc}\s]+/gu, " ");
  return line.trim().slice(0, MAX_QUOTE_LENGTH);
}

async function explanationInBody(reply: Reply): Promise<string> {
  const text = await startOfBody(reply);
  const json = tryParseJson(text);
  if (!isObject(json)) return /^\s*</.test(text) ? "" : text.trim();
  return [json.error ?? json.message]
    .flat()
    .filter((part) => typeof part === "string")
    .join(" ");
}

async function startOfBody({ body }: Reply): Promise<string> {
  const reader = body?.getReader();
  let start = Buffer.alloc(0);
  while (reader && start.length < MAX_BODY_BYTES) {
    // The status is still worth reporting if the body breaks off.
    const next = await reader.read().catch(() => undefined);
    if (!next?.value) break;
    start = Buffer.concat([start, next.value]);
  }
  return start.toString();
}
