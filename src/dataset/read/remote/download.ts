import { open } from "node:fs/promises";
import { causeOf, messageOf } from "../../../core/errors.js";

export interface Download {
  url: URL;
  /** Sent only to the origin of `url`. */
  token?: string;
  /** Use the cache alone. */
  offline?: boolean;
  /** Throws to keep a wrong reply out of the cache. */
  verify?(path: string): Promise<unknown>;
}

/** The server could not be reached or was in trouble, so another try may work. */
export class Unavailable extends Error {}

/** The server refused the request, so another try would not help. */
export class StatusError extends Error {
  readonly status: number;

  constructor(host: string, status: number) {
    super(`${host} answered with status ${status}.`);
    this.status = status;
  }
}

const SILENCE_MS = 30_000;

/** The redirects that fetch will not follow, by its words for them. Its errors for these have no code. */
const REFUSED_REDIRECTS = new Map([
  ["redirect count exceeded", "it redirects more than 20 times."],
  ["URL scheme must be a HTTP(S) scheme", "it redirects to an address that is not http or https."],
]);

/** Writes a URL's body to `path`, and gives its ETag. Gives undefined if the copy that has `etag` is current. */
export async function download(request: Download, path: string, etag: string): Promise<string | undefined> {
  const controller = new AbortController();
  const silence = setTimeout(() => controller.abort(new Error(`no data for ${SILENCE_MS / 1000} s`)), SILENCE_MS);
  try {
    const reply = await send(request, etag, controller.signal);
    silence.refresh();
    if (reply.status === 304 && etag) return undefined;
    if (reply.status !== 200) throw statusFailure(reply);
    await saveBody(reply, path, () => silence.refresh());
    return reply.headers.get("etag") ?? "";
  } finally {
    clearTimeout(silence);
    controller.abort();
  }
}

/**
 * Node's fetch is undici, which follows redirects and drops the Authorization header when one leaves the origin.
 * Unlike a dispatcher of our own, it also goes through any proxy that the program has set up.
 */
async function send(request: Download, etag: string, signal: AbortSignal): Promise<Response> {
  const headers = new Headers();
  const authorization = authorizationOf(request);
  if (authorization) headers.set("authorization", authorization);
  if (etag) headers.set("if-none-match", etag);
  // fetch refuses a URL that has credentials in it.
  const url = new URL(request.url);
  url.username = "";
  url.password = "";
  try {
    return await fetch(url, { headers, redirect: "follow", signal });
  } catch (thrown) {
    throw networkFailure(url, thrown);
  }
}

function authorizationOf({ url, token }: Download): string | undefined {
  if (token) return `Bearer ${token}`;
  if (!url.username && !url.password) return undefined;
  const credentials = decodeURIComponent(`${url.username}:${url.password}`);
  return `Basic ${Buffer.from(credentials).toString("base64")}`;
}

async function saveBody(reply: Response, path: string, onData: () => void): Promise<void> {
  const body = reply.body?.getReader();
  const file = await open(path, "w", 0o600);
  try {
    for (;;) {
      const next = await body?.read().catch((thrown: unknown) => {
        throw networkFailure(new URL(reply.url), thrown);
      });
      if (!next || next.done) break;
      onData();
      await file.appendFile(next.value);
    }
    await file.sync();
  } finally {
    await file.close();
  }
}

function networkFailure(url: URL, thrown: unknown): Error {
  const reason = messageOf(causeOf(thrown) ?? thrown);
  const refusal = REFUSED_REDIRECTS.get(reason);
  return refusal ? new Error(refusal) : new Unavailable(`the download from ${url.host} failed (${reason}).`);
}

function statusFailure({ url, status }: Response): Error {
  const error = new StatusError(new URL(url).host, status);
  const isTemporary = status >= 500 || status === 408 || status === 429;
  return isTemporary ? new Unavailable(error.message) : error;
}
