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

/** The server's answer was no. */
export class StatusError extends Error {
  readonly status: number;

  constructor(host: string, status: number) {
    super(`${host} answered with status ${status}.`);
    this.status = status;
  }
}

const MAX_REDIRECTS = 10;
const SILENCE_MS = 30_000;

function authorizationOf({ url, token }: Download): string | undefined {
  if (token) return `Bearer ${token}`;
  if (!url.username && !url.password) return undefined;
  return `Basic ${Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64")}`;
}

/** Writes a URL's body to `path`, and gives its ETag. Gives undefined if the copy that has `etag` is current. */
export async function download(request: Download, path: string, etag: string): Promise<string | undefined> {
  const controller = new AbortController();
  const silence = setTimeout(() => controller.abort(new Error(`no data for ${SILENCE_MS / 1000} s`)), SILENCE_MS);
  const authorization = authorizationOf(request);
  let url = new URL(request.url);
  const unavailable = (cause: unknown): never => {
    throw new Unavailable(`the download from ${url.host} failed (${messageOf(causeOf(cause) ?? cause)}).`);
  };
  try {
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      url.username = "";
      url.password = "";
      const headers = new Headers(etag ? { "if-none-match": etag } : {});
      if (authorization && url.origin === request.url.origin) headers.set("authorization", authorization);
      const reply = await fetch(url, { headers, redirect: "manual", signal: controller.signal }).catch(unavailable);
      silence.refresh();
      if (reply.status === 200) {
        const body = reply.body?.getReader();
        const file = await open(path, "w", 0o600);
        try {
          for (;;) {
            const next = await body?.read().catch(unavailable);
            if (!next || next.done) break;
            silence.refresh();
            await file.appendFile(next.value);
          }
          await file.sync();
        } finally {
          await file.close();
        }
        return reply.headers.get("etag") ?? "";
      }
      await reply.body?.cancel().catch(unavailable);
      if (reply.status === 304 && etag) return undefined;
      const location = reply.status >= 300 && reply.status < 400 && reply.headers.get("location");
      if (!location) {
        const error = new StatusError(url.host, reply.status);
        throw reply.status >= 500 || [408, 429].includes(reply.status) ? new Unavailable(error.message) : error;
      }
      url = new URL(location, url);
      if (!/^https?:$/.test(url.protocol)) throw new Error("it redirects to an address that is not http or https.");
    }
    throw new Error(`it redirects more than ${MAX_REDIRECTS} times.`);
  } finally {
    clearTimeout(silence);
    controller.abort();
  }
}
