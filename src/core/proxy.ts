// Sends requests through the proxy that HTTPS_PROXY or HTTP_PROXY names. undici speaks to the proxy and applies
// NO_PROXY. This adds what it lacks: loopback goes direct, and a failure names the proxy, without its password.
import { createRequire } from "node:module";
import type * as Undici from "undici";
import { messageOf, textProperty } from "./errors.js";

/** The variables for each scheme, in the order in which undici reads them. */
const HTTP_VARIABLES = ["http_proxy", "HTTP_PROXY"];
const HTTPS_VARIABLES = ["https_proxy", "HTTPS_PROXY", ...HTTP_VARIABLES];
/** Host names as `URL` writes them. Servers often print 0.0.0.0 as their address, and it also reaches this machine. */
const THIS_MACHINE = /^((.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f\w\w:\w+\])$/;
/** undici gives a proxy's status only in the words of its error. */
const REFUSAL = /^Proxy (?:response|Authentication Required) \((\d+)\)/;

/** A failure of a request, in the form of a socket's error. */
interface ConnectionFailure {
  code: string | null;
  message: string;
}

/** One connection to one origin. */
export interface Connection {
  dispatcher: Undici.Dispatcher;
  explain(error: unknown): ConnectionFailure;
}

export function hasProxyVariable(): boolean {
  return HTTPS_VARIABLES.some((name) => process.env[name]);
}

/** Loads all of undici, which takes about 100 ms. */
export function loadUndici(): typeof Undici {
  // undici installs a dispatcher for the global fetch if there is none yet. Using Headers makes Node install its own.
  new Headers();
  return createRequire(import.meta.url)("undici");
}

/** Gives undefined if the origin is on this machine, or no variable is set for it. Throws if the variable is wrong. */
export function connectThroughProxy(origin: string): Connection | undefined {
  const variable = (origin.startsWith("https:") ? HTTPS_VARIABLES : HTTP_VARIABLES).find((name) => process.env[name]);
  if (variable === undefined || THIS_MACHINE.test(new URL(origin).hostname)) return undefined;
  const url = readProxyUrl(variable);
  const { buildConnector, Client, EnvHttpProxyAgent } = loadUndici();
  let isDirect = false;
  const dispatcher = new EnvHttpProxyAgent({
    httpProxy: url.href,
    // An empty value makes undici use httpProxy for both schemes.
    httpsProxy: "",
    // Most proxies allow tunnels only to port 443, so plain HTTP is forwarded.
    proxyTunnel: false,
    // The default is a pool, which one request at a time does not need.
    factory: (target, options) => new Client(target, options),
    // undici calls this only for an origin that NO_PROXY names, whose failures are not the proxy's.
    connect: (options, callback) => {
      isDirect = true;
      buildConnector({})(options, callback);
    },
  });
  const proxy = `the proxy ${url.protocol}//${url.host} (${variable})`;
  return { dispatcher, explain: (error) => (isDirect ? plainFailure(error) : proxyFailure(error, proxy)) };
}

export function plainFailure(error: unknown): ConnectionFailure {
  return { code: textProperty(error, "code"), message: messageOf(error) };
}

function proxyFailure(error: unknown, proxy: string): ConnectionFailure {
  const { code, message } = plainFailure(error);
  const status = REFUSAL.exec(message)?.[1];
  // A refusal says nothing about the request, so it has the code of a server that is not listening.
  if (status !== undefined) {
    const wayOut = status === "407" ? "Check the user and password in its URL" : "To go direct, use NO_PROXY";
    return { code: "ECONNREFUSED", message: `${proxy} refused the connection with status ${status}. ${wayOut}` };
  }
  return { code: code === "UND_ERR_PRX_CONN" ? "ECONNREFUSED" : code, message: `${message}, through ${proxy}` };
}

function readProxyUrl(variable: string): URL {
  // undici always lets a SOCKS proxy look the name up, which is what curl calls socks5h.
  const value = (process.env[variable] ?? "").trim().replace(/^socks5h:/i, "socks5:");
  // As in curl, a value with no scheme means http.
  const text = value.includes("://") ? value : `http://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // If a password has a bare / or #, its start is read as the host and port, and the @ comes after them.
  const isMisread = url && `${url.pathname}${url.search}${url.hash}`.includes("@");
  if (url && !isMisread && /^(https?|socks5):$/.test(url.protocol)) return url;
  // The value is not quoted, since it may hold a password.
  throw new Error(
    `${variable} is not a proxy's URL, such as http://user:password@host:3128, with the password percent-encoded`,
  );
}
