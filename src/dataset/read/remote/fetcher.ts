import { causeOf, messageOf } from "../../../core/errors.js";
import { type Connection, connectThroughProxy, hasProxyVariable, loadUndici } from "../../../core/proxy.js";

/** What a download reads of a `Response`, which may be Node's or undici's. */
export interface Reply {
  url: string;
  status: number;
  headers: { get(name: string): string | null };
  body: { getReader(): { read(): Promise<{ done: boolean; value?: Uint8Array }> } } | null;
}

/** Makes the requests of one download. */
export interface Fetcher {
  /** Follows redirects, and drops the Authorization header when one leaves the origin. */
  get(url: URL, headers: Record<string, string>, signal: AbortSignal): Promise<Reply>;
  /** Says why a request or its body failed. */
  reasonFor(thrown: unknown): string;
  close(): Promise<void>;
}

/** Where every copy of undici, Node's included, keeps the dispatcher of the global fetch. */
const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");

const globalFetcher: Fetcher = {
  get: (url, headers, signal) => fetch(url, { headers: new Headers(headers), redirect: "follow", signal }),
  reasonFor: (thrown) => messageOf(causeOf(thrown) ?? thrown),
  close: async () => {},
};

export function openFetcher(): Fetcher {
  return hasProxyVariable() && !programRoutesRequests() ? proxyFetcher() : globalFetcher;
}

/** Whether the program has replaced the global fetch, or given it a dispatcher such as a proxy's or a mock. */
function programRoutesRequests(): boolean {
  // Node's own fetch is a few lines that load its copy of undici.
  if (!String(fetch).includes("undici")) return true;
  const dispatcher: object | undefined = Reflect.get(globalThis, GLOBAL_DISPATCHER);
  // The default is an Agent, which undici 8 wraps for its earlier versions.
  return dispatcher !== undefined && !["Agent", "Dispatcher1Wrapper"].includes(dispatcher.constructor.name);
}

/** Uses undici's own fetch, because Node's may be of another major version, and then fails with these dispatchers. */
function proxyFetcher(): Fetcher {
  const undici = loadUndici();
  let latest: Connection | undefined;
  // Each origin gets its own connection, since a redirect may lead to this machine or away from it.
  const dispatcher = new undici.Agent({
    factory: (origin) => {
      latest = undefined;
      latest = connectThroughProxy(String(origin));
      return latest?.dispatcher ?? new undici.Client(origin);
    },
  });
  return {
    get: (url, headers, signal) => undici.fetch(url, { headers, redirect: "follow", signal, dispatcher }),
    reasonFor: (thrown) => {
      const error = errorWithin(thrown);
      return latest ? latest.explain(error).message : messageOf(error);
    },
    close: () => dispatcher.destroy(),
  };
}

/** fetch wraps what went wrong in "fetch failed", and a proxy's refusal in "Request was cancelled" as well. */
function errorWithin(thrown: unknown): unknown {
  const cause = causeOf(thrown) ?? thrown;
  return cause instanceof DOMException ? (causeOf(cause) ?? cause) : cause;
}
