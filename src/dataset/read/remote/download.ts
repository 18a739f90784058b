import { open } from "node:fs/promises";
import { type Fetcher, openFetcher, type Reply } from "./fetcher.js";
import { quoteHub, refusalOf, Unavailable } from "./refusal.js";

export interface Download {
  url: URL;
  /** Sent only to the origin of `url`. */
  token?: string;
  /** The Hub explains its refusals. Another server is not quoted, since it may repeat a key from the URL. */
  isHub?: boolean;
  /** Use the cache alone. */
  offline?: boolean;
  /** Throws to keep a wrong reply out of the cache. */
  verify?(path: string): Promise<unknown>;
}

const SILENCE_MS = 30_000;

/** The redirects that fetch will not follow, by its words for them. Its errors for these have no code. */
const REFUSED_REDIRECTS = new Map([
  ["redirect count exceeded", "it redirects more than 20 times."],
  ["URL scheme must be a HTTP(S) scheme", "it redirects to an address that is not http or https."],
]);

/** Writes a URL's body to `path`, and gives its ETag. Gives undefined if the copy that has `etag` is current. */
export async function download(request: Download, path: string, etag: string): Promise<string | undefined> {
  const fetcher = openFetcher();
  const controller = new AbortController();
  const silence = setTimeout(() => controller.abort(new Error(`no data for ${SILENCE_MS / 1000} s`)), SILENCE_MS);
  try {
    const reply = await send(fetcher, request, etag, controller.signal);
    silence.refresh();
    if (reply.status === 304 && etag) return undefined;
    // A Response that a program's own fetch has made has no URL.
    const { host } = new URL(reply.url || request.url);
    if (reply.status !== 200) throw refusalOf(reply, host, request.isHub ? await quoteHub(reply, request.token) : "");
    await saveBody(reply, path, {
      onData: () => silence.refresh(),
      explain: (thrown) => networkFailure(host, fetcher.reasonFor(thrown)),
    });
    return reply.headers.get("etag") ?? "";
  } finally {
    clearTimeout(silence);
    controller.abort();
    await fetcher.close();
  }
}

async function send(fetcher: Fetcher, request: Download, etag: string, signal: AbortSignal): Promise<Reply> {
  const headers: Record<string, string> = {};
  const authorization = authorizationOf(request);
  if (authorization) headers.authorization = authorization;
  if (etag) headers["if-none-match"] = etag;
  // fetch refuses a URL that has credentials in it.
  const url = new URL(request.url);
  url.username = "";
  url.password = "";
  try {
    return await fetcher.get(url, headers, signal);
  } catch (thrown) {
    throw networkFailure(url.host, fetcher.reasonFor(thrown));
  }
}

function authorizationOf({ url, token }: Download): string | undefined {
  if (token) return `Bearer ${token}`;
  if (!url.username && !url.password) return undefined;
  const credentials = decodeURIComponent(`${url.username}:${url.password}`);
  return `Basic ${Buffer.from(credentials).toString("base64")}`;
}

interface BodyEvents {
  onData(): void;
  /** Makes the error for a body that breaks off. */
  explain(thrown: unknown): Error;
}

async function saveBody(reply: Reply, path: string, { onData, explain }: BodyEvents): Promise<void> {
  const body = reply.body?.getReader();
  const file = await open(path, "w", 0o600);
  try {
    for (;;) {
      const next = await body?.read().catch((thrown: unknown) => {
        throw explain(thrown);
      });
      if (!next?.value) break;
      onData();
      await file.appendFile(next.value);
    }
    await file.sync();
  } finally {
    await file.close();
  }
}

function networkFailure(host: string, reason: string): Error {
  const refusal = REFUSED_REDIRECTS.get(reason);
  return refusal ? new Error(refusal) : new Unavailable(`the download from ${host} failed (${reason}).`);
}
